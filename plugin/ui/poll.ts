/**
 * Reads of the status API, repeated for as long as the page is in view. The wait between two reads grows with the size
 * of the answer, which is what keeps an open page cheap for the controller whatever the size of the fleet.
 */
import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';

/** The key that every read sends. */
export const ApiKey = createContext('');

const MIN_WAIT_MS = 2000;
/** The rate at which one address is read. An answer of a megabyte is read every 10 s. */
const BYTES_PER_MS = 100;
/** The longest wait for an answer's first byte. A big body on a slow link may take longer. */
const ANSWER_MS = 5000;
const BODY_MS = 60_000;

export type Failure =
  | { readonly kind: 'key' }
  | { readonly kind: 'standby'; readonly leaderUrl: string | undefined }
  | { readonly kind: 'not-found' | 'lost'; readonly message: string };

export interface Reading<Data> {
  readonly data: Data;
  readonly etag: string | null;
  /** When it was read, by the browser's clock. */
  readonly at: number;
  readonly waitMs: number;
  /** How far the controller's clock is ahead of the browser's. */
  readonly skewMs: number;
}

export interface Polled<Data> {
  /** The last good reading, which a failure leaves in place. */
  readonly reading?: Reading<Data> | undefined;
  readonly failure?: Failure;
}

/** Whether a reading may be shown as the present. It also ages while nothing fails, as in a hidden tab. */
export function isLive({ reading, failure }: Polled<unknown>): boolean {
  return reading !== undefined && failure === undefined && Date.now() - reading.at < reading.waitMs + ANSWER_MS;
}

export interface Poll<Data> extends Polled<Data> {
  /** The path has no answer yet. Meanwhile the reading is that of the path before, so that the view does not jump. */
  readonly isLoading: boolean;
  /** Reads again at once. */
  refresh(): void;
}

/** `path` is below /v1/. `effort` says how much more than usual each byte of the answer costs the controller. */
export function usePoll<Data>(path: string, effort = 1): Poll<Data> {
  const key = useContext(ApiKey);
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
  return { ...state, isLoading: state.path !== path, refresh: () => refresh.current() };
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
    // The answer is not checked against its schema, since the page and the answers come from one build.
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
  if (error === 'not-found') return { kind: 'not-found', message: String(message) };
  return { kind: 'lost', message: `It answers ${reply.status}${typeof message === 'string' ? `: ${message}` : '.'}` };
}
