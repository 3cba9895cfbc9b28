/** Turns what a caller gave for an instance, its id or its address, into its id. */
import { type Address, isAt, parseAddress } from '../lib/address.js';
import { PLACE_KINDS } from '../model/history.js';
import { CommandError } from '../model/operations.js';
import type { Call } from './route.js';

const MAX_NAMED = 5;

type Sources = Pick<Call, 'operations' | 'history'>;

/**
 * `name` is an upstream's name and never its id, or `undefined` for all upstreams. The history counts only when no
 * instance has the address now, as after a termination.
 */
export function instanceIdOf(given: string, name: string | undefined, sources: Sources): string {
  const address = parseAddress(given);
  if (address === undefined) return given;
  const [present, former] = idsAt(address, name, sources);
  const [id, ...others] = new Set(present.length > 0 ? present : former);
  const where = address.port === undefined ? address.host : `${address.host}:${address.port}`;
  if (id === undefined) {
    throw new CommandError('not-found', `no instance of ${name ?? 'any upstream'} is known at ${where}`);
  }
  if (others.length === 0) return id;
  const named = [id, ...others].slice(0, MAX_NAMED).join(', ') + (others.length >= MAX_NAMED ? ' and more' : '');
  const cure = address.port === undefined ? "give the port too, or the instance's id" : "give the instance's id";
  throw new CommandError(
    'refused',
    `${where} is ambiguous, since ${named} ${present.length > 0 ? 'have' : 'had'} it; ${cure}`,
  );
}

/** The instances that have the address now, and those that the history knows at it, newest first. */
export function idsAt(address: Address, name: string | undefined, sources: Sources): [readonly string[], string[]] {
  const former = sources.history
    .read({ name, kinds: PLACE_KINDS, text: address.host, limit: Infinity })
    .flatMap((event) => (isAt(event.address ?? '', address) && event.instance_id) || []);
  return [sources.operations.instancesAt(address, name), former.reverse()];
}
