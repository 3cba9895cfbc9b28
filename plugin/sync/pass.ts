/**
 * One pass over one upstream, under its mutex (G1): read the store, plan from what is known now, write, read back.
 * Nothing is ever resent. A retry is a new pass, and the write is awaited for as long as the store takes (G2).
 */
import type { Clock } from '../lib/clock.js';
import { type Log, messageOf } from '../lib/log.js';
import type { Observer } from '../model/events.js';
import { type UpstreamStore, WriteRefused } from '../model/ports.js';
import type { Change } from '../model/status.js';
import type { Write } from './mirror.js';
import type { Upstream } from './upstream.js';

/** A log line names at most this many nodes of each kind. */
const MAX_LOGGED = 100;

export interface PassPorts {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly store: UpstreamStore;
  refreshIntervalMs(): number;
  /** Brings the plan up to date, if it is not. */
  replan(): void;
  /** Publishes the upstream's current view. */
  publish(): void;
  isStopping(): boolean;
  /** Whether other upstreams are waiting to be planned or written. */
  hasBacklog(): boolean;
  /** Gives the same promise, and makes a stop wait for it. */
  awaited<T>(write: Promise<T>): Promise<T>;
}

export async function pass(upstream: Upstream, ports: PassPorts): Promise<void> {
  if ((await read(upstream, ports)) === 'failed' || ports.isStopping()) return;
  // Nothing is awaited between planning and sending, so the document is the newest that we know.
  ports.replan();
  const write = upstream.nextWrite();
  const isNew = write && upstream.view().stored === undefined;
  const sent = write && (await ports.awaited(send(upstream, write, ports)));
  // Requests depend on the other upstreams' writes, but not on reading a new upstream back, so a later pass does that.
  const isPutOff = ports.isStopping() || (isNew && ports.hasBacklog());
  const readBack = sent === 'accepted' && !isPutOff ? await read(upstream, ports) : undefined;
  if (readBack === 'read') {
    ports.log.warn({ upstream: upstream.id }, 'the gateway accepted a write, but holds something else');
  }
  if (sent !== 'failed' && readBack !== 'failed') upstream.passed();
}

async function read(upstream: Upstream, ports: PassPorts): Promise<'confirmed' | 'read' | 'failed'> {
  const { id } = upstream;
  const generation = upstream.beginRead();
  const answer = await ports.store.get(id).then(
    (entry) => ({ entry }),
    (error: unknown) => ({ error: messageOf(error) }),
  );
  if ('error' in answer) {
    const isNews = upstream.readFailed(answer.error) && !ports.isStopping();
    if (isNews) ports.log.warn({ upstream: id, ...answer }, 'cannot read upstream; waiting');
    return 'failed';
  }
  const confirmed = upstream.observe(answer.entry, generation);
  if (confirmed) ports.observe({ kind: 'write', upstreamId: id, result: 'confirmed' });
  if (confirmed?.cause === 'repair') ports.observe({ kind: 'repair', upstreamId: id });
  return confirmed ? 'confirmed' : 'read';
}

async function send(upstream: Upstream, write: Write, ports: PassPorts): Promise<'accepted' | 'refused' | 'failed'> {
  const { clock, log, store } = ports;
  const { id } = upstream;
  const { document } = write;
  const startedAt = clock.now();
  const change = upstream.beginWrite(write);
  const fields = { upstream: id, reason: upstream.view().plan?.reason, ...logFields(change) };
  ports.publish();
  try {
    await (document ? store.put(id, upstream.bodyOf(document)) : store.delete(id));
  } catch (error) {
    const result = error instanceof WriteRefused ? 'refused' : 'failed';
    if (error instanceof WriteRefused) upstream.writeRefused(error, ports.refreshIntervalMs());
    else upstream.writeFailed(change, messageOf(error));
    ports.observe({ kind: 'write', upstreamId: id, result });
    const message = result === 'refused' ? 'write refused' : 'write failed; it may still land';
    log.warn({ ...fields, error: messageOf(error) }, message);
    return result;
  }
  upstream.writeAccepted(change, clock.now() - startedAt, ports.refreshIntervalMs());
  log.info({ ...fields, nodes: document?.nodes.length }, document ? 'upstream written' : 'upstream deleted');
  return 'accepted';
}

function logFields({ cause, added, removed, changed, fields }: Change): object {
  const lists = Object.entries({ added, removed, changed, fields: fields.map(({ path }) => path) });
  const shown = lists.flatMap(([name, list]) => [
    ...(list.length > 0 ? [[name, list.slice(0, MAX_LOGGED)]] : []),
    ...(list.length > MAX_LOGGED ? [[`${name}_in_all`, list.length]] : []),
  ]);
  return { cause, ...Object.fromEntries(shown) };
}
