/** `history`. */

import { isIP } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import type { HistoryEvent } from '../../model/history.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { fieldChange, heading } from './report.js';
import { type Text, type Tone, toned } from './terminal.js';

export interface HistoryOptions {
  readonly name: string | undefined;
  readonly instanceId: string | undefined;
  readonly since?: string;
  readonly limit: number;
}

/** Narrower than what `eject` takes, so that few names of upstreams fit it. */
const REAL_INSTANCE_ID = /^i-([0-9a-f]{8}|[0-9a-f]{17})$/;
const TONES: Partial<Record<HistoryEvent['kind'], Tone>> = {
  join: 'good',
  leave: 'bad',
  demote: 'bad',
  return: 'good',
  command: 'strong',
};

export async function history(context: Context, { name, instanceId, since, limit }: HistoryOptions): Promise<ExitCode> {
  const { terminal } = context;
  const isInstance = instanceId === undefined && name !== undefined && namesInstance(name);
  const subject = isInstance ? { instance: name } : { name, instance: instanceId };
  const client = connect(context);
  const reply = await client.history({ ...subject, since, limit });
  if (context.json) terminal.json(client.asSent(reply));
  else if (reply.events.length === 0) terminal.line('Nothing is recorded.');
  else terminal.table([heading('TIME', 'NAME', 'EVENT', 'INSTANCE', 'WHAT'), ...reply.events.flatMap(rowsOf)]);
  if (reply.events.length === limit) terminal.note(`these are the latest ${limit}; a higher --limit may show more`);
  return EXIT.ok;
}

/** No upstream's name has a colon, as an address with a port or a scheme does. */
function namesInstance(text: string): boolean {
  return REAL_INSTANCE_ID.test(text) || isIP(text) !== 0 || text.includes(':');
}

function rowsOf(event: HistoryEvent): Text[][] {
  const { at, name, kind, instance_id: instanceId, message, reason, from } = event;
  const tone = TONES[kind];
  const what = [
    kind === 'reason' && reason ? `${reason}: ${message}` : message,
    kind === 'command' && reason ? `, because: ${reason}` : '',
    from ? ` (from ${from})` : '',
  ];
  return [
    [at.replace(/\.\d+Z$/, 'Z'), name ?? '-', tone ? toned(tone, kind) : kind, instanceId ?? '-', what.join('')],
    ...editsOf(event.old ?? {}, event.new ?? {}).map((edit) => ['', '', '', '', `  ${edit}`]),
  ];
}

function editsOf(old: Readonly<Record<string, unknown>>, now: Readonly<Record<string, unknown>>): string[] {
  const changed = Object.keys({ ...old, ...now }).filter((field) => !isDeepStrictEqual(old[field], now[field]));
  return changed.map((field) => `${field}: ${fieldChange(old[field], now[field])}`);
}
