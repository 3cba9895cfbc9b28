/**
 * One pass over one upstream, under its mutex (G1): read the gateway, plan from what is known now, write, read back.
 * Nothing is ever resent. A retry is a new pass, and the write is awaited for as long as the gateway takes (G2).
 */
import type { AdminApi } from '../../admin-client/wire.js';
import type { Clock } from '../lib/clock.js';
import { type Log, messageOf } from '../lib/log.js';
import type { Observer } from '../model/events.js';
import type { Change } from '../model/status.js';
import { fingerprintOrAbsent } from './mirror.js';
import { isRefusal } from './pacing.js';
import type { Upstream, Write } from './upstream.js';

/** A log line names at most this many nodes of each kind. */
const MAX_LOGGED = 100;

export interface PassPorts {
  readonly clock: Clock;
  readonly log: Log;
  readonly observe: Observer;
  readonly gateway: AdminApi;
  refreshIntervalMs(): number;
  replan(upstream: Upstream): void;
  isStopping(): boolean;
  /** Gives the same promise, and makes a stop wait for it. */
  awaited<T>(write: Promise<T>): Promise<T>;
}

export async function pass(upstream: Upstream, ports: PassPorts): Promise<void> {
  try {
    await read(upstream, ports);
    // No await between planning and sending: the document is the newest we know.
    const write = ports.isStopping() ? undefined : upstream.nextWrite();
    const accepted = write && (await ports.awaited(send(upstream, write, ports)));
    if (accepted && !ports.isStopping() && !(await read(upstream, ports))) {
      ports.log.warn({ upstream: upstream.id }, 'the gateway accepted a write, but holds something else');
    }
    upstream.pacing.passed();
  } catch (error) {
    upstream.pacing.failed(error);
  }
}

/** Tells whether it confirms the last write. */
async function read(upstream: Upstream, ports: PassPorts): Promise<boolean> {
  const { id, mirror } = upstream;
  const { generation, stored } = mirror;
  upstream.recheck = false;
  const entry = await ports.gateway.get('upstreams', id).catch((error: unknown) => {
    if (mirror.readError === undefined && !ports.isStopping()) {
      ports.log.warn({ upstream: id, error: messageOf(error) }, 'cannot read upstream; waiting');
    }
    mirror.readError = messageOf(error);
    upstream.recheck = true;
    throw error;
  });
  const confirms = upstream.observe(entry, generation);
  if (confirms) ports.observe({ kind: 'write', upstreamId: id, result: 'confirmed' });
  if (confirms && upstream.lastWrite?.cause === 'repair') ports.observe({ kind: 'repair', upstreamId: id });
  // Most of G2's reads find nothing new, and lead to no write.
  if (mirror.stored !== stored || !upstream.isSettled) ports.replan(upstream);
  return confirms;
}

/** Tells whether the gateway accepted it. Throws when that is not known. */
async function send(upstream: Upstream, write: Write, ports: PassPorts): Promise<boolean> {
  const { clock, log, gateway } = ports;
  const { id, mirror, pacing } = upstream;
  const { document } = write;
  const fingerprint = fingerprintOrAbsent(document);
  const startedAt = clock.now();
  const cause = mirror.drift ? 'repair' : mirror.stored ? 'update' : 'create';
  const change: Change = { at: new Date(startedAt).toISOString(), cause, ...upstream.describe(write) };
  const fields = logFields(upstream, change);
  const againstRival = mirror.drift === 'rival';
  mirror.sending = write;
  try {
    await (document ? gateway.put('upstreams', id, document.body) : gateway.delete('upstreams', id));
  } catch (error) {
    const refused = isRefusal(error);
    const result = refused ? 'refused' : 'failed';
    mirror.sent(document, result, clock.now() - startedAt);
    ports.observe({ kind: 'write', upstreamId: id, result });
    log.warn({ ...fields, error: messageOf(error) }, refused ? 'write refused' : 'write failed; it may still land');
    if (refused) {
      pacing.refused(fingerprint, error, ports.refreshIntervalMs());
      return false;
    }
    upstream.lastWrite = change;
    throw error;
  }
  mirror.sent(document, 'accepted', clock.now() - startedAt);
  upstream.lastWrite = change;
  if (againstRival) pacing.repaired(fingerprint, fingerprintOrAbsent(mirror.stored), ports.refreshIntervalMs());
  log.info({ ...fields, nodes: document?.nodes.length }, document ? 'upstream written' : 'upstream deleted');
  return true;
}

function logFields({ id, plan }: Upstream, { cause, added, removed, changed, fields }: Change): object {
  const lists = Object.entries({ added, removed, changed, fields: fields.map(({ path }) => path) });
  const shown = lists.flatMap(([name, list]) => [
    ...(list.length > 0 ? [[name, list.slice(0, MAX_LOGGED)]] : []),
    ...(list.length > MAX_LOGGED ? [[`${name}_in_all`, list.length]] : []),
  ]);
  return { upstream: id, cause, reason: plan?.reason, ...Object.fromEntries(shown) };
}
