/** The `history` command. */

import { isIP } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import type { HistoryEvent } from '../../model/history.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { fieldChange, heading } from './report.js';
import { type Text, type Tone, toned } from './terminal.js';

export interface HistoryOptions {
  readonly address?: string;
  readonly kind?: string;
  readonly grep?: string;
  readonly since?: string;
  readonly until?: string;
  readonly before?: number;
  readonly limit: number;
}

/** This is stricter than the ids that `eject` takes, so that an upstream's name is rarely mistaken for one. */
const REAL_INSTANCE_ID = /^i-([0-9a-f]{8}|[0-9a-f]{17})$/;
const TONES: Partial<Record<HistoryEvent['kind'], Tone>> = {
  join: 'good',
  leave: 'bad',
  demote: 'bad',
  return: 'good',
  command: 'strong',
  downtime: 'warn',
};

export async function history(
  context: Context,
  name: string | undefined,
  instance: string | undefined,
  { address, kind, grep, since, until, before, limit }: HistoryOptions,
): Promise<ExitCode> {
  const { terminal } = context;
  const isInstance = instance === undefined && name !== undefined && namesInstance(name);
  const subject = isInstance ? { instance: name } : { name, instance };
  const filters = { address, kinds: kind?.split(','), text: grep, since, until };
  const client = connect(context);
  const reply = await client.history({ ...subject, ...filters, before, limit });
  const isFiltered = [address, kind, grep, until, before].some(Boolean);
  if (context.json) terminal.json(client.asSent(reply));
  else if (reply.events.length === 0) terminal.line(isFiltered ? 'No event matches.' : 'Nothing is recorded.');
  else terminal.table([heading('TIME', 'NAME', 'EVENT', 'INSTANCE', 'WHAT'), ...reply.events.flatMap(rowsOf)]);
  if (reply.next) terminal.note(`these are the latest ${limit}; for earlier ones, add --before ${reply.next}`);
  return EXIT.ok;
}

/** No upstream's name has a colon, as an address with a port or a scheme does. */
function namesInstance(text: string): boolean {
  return REAL_INSTANCE_ID.test(text) || isIP(text) !== 0 || text.includes(':');
}

function rowsOf(event: HistoryEvent): Text[][] {
  const { at, name, kind, instance_id: instanceId, message, reason, from, by, launched_at: launchedAt } = event;
  const tone = TONES[kind];
  const what = [
    kind === 'condition' ? `${event.ended ? 'ended' : event.severity}: ` : '',
    (kind === 'reason' || kind === 'condition') && reason ? `${reason}: ${message}` : message,
    kind === 'command' && reason ? `, because: ${reason}` : '',
    from ? ` (from ${from}${by ? `, who claims to be ${by}` : ''})` : '',
    launchedAt && (kind === 'join' || kind === 'out') ? ` (launched ${inSeconds(launchedAt)})` : '',
  ];
  return [
    [inSeconds(at), name ?? '-', tone ? toned(tone, kind) : kind, instanceId ?? '-', what.join('')],
    ...editsOf(event.old ?? {}, event.new ?? {}).map((edit) => ['', '', '', '', `  ${edit}`]),
  ];
}

function inSeconds(timestamp: string): string {
  return timestamp.replace(/\.\d+Z$/, 'Z');
}

function editsOf(old: Readonly<Record<string, unknown>>, now: Readonly<Record<string, unknown>>): string[] {
  const changed = Object.keys({ ...old, ...now }).filter((field) => !isDeepStrictEqual(old[field], now[field]));
  return changed.map((field) => `${field}: ${fieldChange(old[field], now[field])}`);
}
