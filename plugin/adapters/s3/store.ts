/**
 * The store of discovery mode under state_url. Every write names the version of the object that it replaces. While a
 * write may still be on its way, whether an earlier leader's or one of ours that got no answer, we replace the object
 * before we answer any read. So no write can land after a read that did not show it.
 */
import type { Clock } from '../../lib/clock.js';
import type { Log } from '../../lib/log.js';
import { type UpstreamStore, WriteRefused } from '../../model/ports.js';
import type { Lease } from '../election/lease.js';
import { stamped } from '../files/document.js';
import type { Entry, S3State, Snapshot } from './state.js';

const MAX_STATE_BYTES = 64 * 1024 * 1024;
/** All upstreams wait for one call, so it gets less time than other calls to AWS. */
export const STATE_TIMEOUT_MS = 10_000;
const MAX_CONFLICTS = 3;

/** The key is the upstream's id, and the value `undefined` deletes it. */
type Changes = Map<string, Entry | undefined>;

interface Options {
  readonly lease: Pick<Lease, 'holds' | 'ended'>;
  readonly clock: Clock;
  readonly log: Log;
}

/** Opens the store for a command that runs beside the controller. It reads once, and creates and repairs nothing. */
export function readS3Store(state: S3State): UpstreamStore {
  let reading: Promise<Snapshot> | undefined;
  const read = (): Promise<Snapshot> => (reading ??= state.read());
  const refuse = (): Promise<never> => Promise.reject(new WriteRefused(`${state.url} was opened only for reading`));
  return {
    list: async () => state.listOf(await read()),
    async get(id) {
      const entry = (await read()).entries.get(id);
      if (entry?.flaw !== undefined) throw new Error(entry.flaw);
      return entry?.stored;
    },
    put: refuse,
    delete: refuse,
  };
}

/** Opens the store for one term as the leader. */
export function openS3Store(state: S3State, { lease, clock, log }: Options): UpstreamStore {
  const limits = { timeoutMs: STATE_TIMEOUT_MS, signal: lease.ended };
  let mayBeOvertaken = true;
  let running: Promise<unknown> = Promise.resolve();
  let next: { readonly changes: Changes; readonly done: Promise<Snapshot> } | undefined;

  /** One exchange with S3 runs at a time. All the reads and writes that arrive meanwhile share the next one. */
  function exchange(...change: [string, Entry | undefined][]): Promise<Snapshot> {
    if (next === undefined) {
      const changes: Changes = new Map();
      const done = running.then(() => {
        next = undefined;
        return apply(changes);
      });
      running = done.catch(() => {});
      next = { changes, done };
    }
    for (const [id, entry] of change) next.changes.set(id, entry);
    return next.done;
  }

  async function apply(changes: Changes): Promise<Snapshot> {
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const snapshot = await state.read(limits);
      if (changes.size === 0 && !mayBeOvertaken && snapshot.damaged === undefined) return snapshot;
      if (snapshot.damaged !== undefined) await setAside(snapshot.damaged, state.listOf(snapshot).gaps.join());
      const entries = new Map(snapshot.entries);
      for (const [id, entry] of changes) {
        if (entry) entries.set(id, entry);
        else entries.delete(id);
      }
      // This is checked after the read, so the version that we name is never one that a later leader wrote.
      if (!lease.holds()) throw new Error('not sent: this replica is no longer the leader');
      mayBeOvertaken = true;
      const written = await state.write(entries, snapshot.etag, limits);
      if (written === undefined) continue;
      mayBeOvertaken = false;
      return written;
    }
    throw new Error(`something else keeps writing ${state.url}`);
  }

  async function setAside(text: string, error: string): Promise<void> {
    log.error({ error, set_aside: await state.setAside(text, limits) }, 'damaged state set aside; it is made anew');
  }

  return {
    list: async () => state.listOf(await exchange()),
    /** As with a damaged file, the first read of a damaged entry sets it aside and fails, and the next finds none. */
    async get(id) {
      const entry = (await exchange()).entries.get(id);
      if (entry?.flaw === undefined) return entry?.stored;
      await setAside(entry.json, entry.flaw);
      await exchange([id, undefined]);
      throw new Error(entry.flaw);
    },
    async put(id, document) {
      const { entries } = state.copy;
      const entry = state.entryOf(id, stamped(id, document, entries.get(id)?.stored, clock));
      let bytes = 0;
      for (const each of new Map([...entries, ...(next?.changes ?? []), [id, entry]]).values())
        bytes += each?.json.length ?? 0;
      // A write that takes nodes out must always be possible.
      if (bytes > MAX_STATE_BYTES && entry.json.length > (entries.get(id)?.json.length ?? 0)) {
        throw new WriteRefused(`${state.url} would be too large: the limit for all upstreams together is 64 MiB`);
      }
      await exchange([id, entry]);
    },
    delete: async (id) => void (await exchange([id, undefined])),
  };
}
