/**
 * Reads of the status API, repeated for as long as the page is in view. The wait between two reads grows with the size
 * of the answer, which is what keeps an open page cheap for the controller whatever the size of the fleet.
 */
import { useEffect, useRef, useState } from 'preact/hooks';

const MIN_WAIT_MS = 2000;
/** For each address that is polled. An answer of a megabyte is read every 10 s. */
const BYTES_PER_MS = 100;
/** Without a first byte. A big answer on a slow link may then take longer. */
const ANSWER_MS = 5000;
const BODY_MS = 60_000;

export type Failure =
  | { readonly kind: 'key' }
  | { readonly kind: 'standby'; readonly leaderUrl: string | undefined }
  | { readonly kind: 'lost'; readonly message: string };

export interface Reading<Data> {
  readonly data: Data;
  readonly etag: string | null;
  /** By the browser's clock. */
  readonly at: number;
  readonly waitMs: number;
  /** How far the controller's clock is ahead of the browser's. */
  readonly skewMs: number;
}

export interface Polled<Data> {
  /** The last good one, which a failure leaves in place. */
  readonly reading?: Reading<Data> | undefined;
  readonly failure?: Failure;
}

/** Whether it may be shown as the present. It ages also while nothing fails, as in a hidden tab. */
export function isLive({ reading, failure }: Polled<unknown>): boolean {
  return reading !== undefined && failure === undefined && Date.now() - reading.at < reading.waitMs + ANSWER_MS;
}

/** `path` is below /v1/. `effort` is what a byte of it costs the controller, against others. `refresh` reads at once. */
export function usePoll<Data>(path: string, key: string, effort = 1): Polled<Data> & { refresh(): void } {
  const [state, setState] = useState<Polled<Data> & { readonly path?: string }>({});
  const refresh = useRef(() => {});
  useEffect(() => {
    const stop = new AbortController();
    let reading: Reading<Data> | undefined;
    let dueAt = 0;
    let timer: number | undefined;
    async function run(): Promise<void> {
      clearTimeout(timer);
      if (document.hidden || dueAt === Infinity) return;
      if (Date.now() >= dueAt || Date.now() < (reading?.at ?? 0)) {
        dueAt = Infinity;
        const outcome = await read({ path, key, effort }, reading, stop.signal);
        if (stop.signal.aborted) return;
        reading = outcome.reading ?? reading;
        setState({ ...outcome, path, reading });
        dueAt = Date.now() + (outcome.reading?.waitMs ?? MIN_WAIT_MS);
      }
      timer = setTimeout(run, dueAt - Date.now());
    }
    refresh.current = () => {
      if (dueAt !== Infinity) dueAt = 0;
      void run();
    };
    document.addEventListener('visibilitychange', run, { signal: stop.signal });
    void run();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [path, key, effort]);
  return { ...(state.path === path ? state : {}), refresh: () => refresh.current() };
}

async function read<Data>(
  { path, key, effort }: { path: string; key: string; effort: number },
  last: Reading<Data> | undefined,
  stop: AbortSignal,
): Promise<Polled<Data>> {
  const abort = new AbortController();
  const end = (): void => abort.abort();
  let deadline = setTimeout(end, ANSWER_MS);
  stop.addEventListener('abort', end);
  try {
    const reply = await fetch(`../v1/${path}`, {
      headers: { 'x-api-key': key, ...(last?.etag ? { 'if-none-match': last.etag } : {}) },
      // Nothing is kept on disk, and the key follows no redirect.
      cache: 'no-store',
      redirect: 'error',
      signal: abort.signal,
    });
    clearTimeout(deadline);
    deadline = setTimeout(end, BODY_MS);
    const at = Date.now();
    // The header has whole seconds, so a small difference means nothing.
    const aheadMs = Date.parse(reply.headers.get('date') ?? '') - at;
    const skewMs = Math.abs(aheadMs) > 3000 ? aheadMs : 0;
    if (reply.status === 304 && last) return { reading: { ...last, at, skewMs } };
    if (!reply.ok) return { failure: await failureOf(reply) };
    const text = await reply.text();
    const waitMs = Math.max(MIN_WAIT_MS, (effort * text.length) / BYTES_PER_MS);
    // Not checked against its schema: the page and the answers come from one build.
    return { reading: { data: JSON.parse(text), etag: reply.headers.get('etag'), at: Date.now(), waitMs, skewMs } };
  } catch (error) {
    const words = error instanceof SyntaxError ? "The answer is not the controller's." : 'It cannot be reached.';
    return { failure: { kind: 'lost', message: abort.signal.aborted ? 'It does not answer.' : words } };
  } finally {
    clearTimeout(deadline);
    stop.removeEventListener('abort', end);
  }
}

async function failureOf(reply: Response): Promise<Failure> {
  if (reply.status === 401) return { kind: 'key' };
  const body: Partial<Record<string, unknown>> = Object(await reply.json().catch(() => ({})));
  const { error, message, leader_url: url } = body;
  if (error === 'standby') {
    return { kind: 'standby', leaderUrl: typeof url === 'string' && /^https?:\/\//.test(url) ? url : undefined };
  }
  return { kind: 'lost', message: `It answers ${reply.status}${typeof message === 'string' ? `: ${message}` : '.'}` };
}
