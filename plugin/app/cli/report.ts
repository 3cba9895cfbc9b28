/** What the reports on a terminal share: ages, sections, reasons and differences. */
import type { Difference } from '../../model/status.js';
import { type Terminal, type Text, type Tone, toned } from './terminal.js';

export type Row = readonly Text[];

const PASSING_REASONS = ['Pending', 'NotReady', 'HandingOver', 'Undeclared', 'RemovalHeld', 'Frozen'];

export function age(at: string | null, now: number): string {
  if (at === null) return 'never';
  const seconds = Math.max(0, Math.floor((now - Date.parse(at)) / 1000));
  if (seconds < 120) return `${seconds}s ago`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m ago`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h ago` : `${Math.floor(seconds / 86_400)}d ago`;
}

export function reasonText(reason: string): Text {
  return toned(reason === 'Discovered' ? 'good' : PASSING_REASONS.includes(reason) ? 'warn' : 'bad', reason);
}

export const heading = (...names: string[]): Row => names.map((name) => toned('faint', name));

export function section(terminal: Terminal, names: readonly string[], rows: readonly Row[]): void {
  if (rows.length === 0) return;
  terminal.line();
  terminal.table([heading(...names), ...rows]);
}

export function printDifference(terminal: Terminal, difference: Difference, limit = Infinity): void {
  const rows = (sign: string, tone: Tone, changes: Difference['added']): Row[] =>
    changes.map(({ instance, address, why }) => [toned(tone, `${sign} ${instance}`), address, why]);
  const nodes = [
    ...rows('-', 'bad', difference.removed),
    ...rows('+', 'good', difference.added),
    ...rows('~', 'warn', difference.changed),
  ];
  terminal.table(nodes.slice(0, limit), '  ');
  const fields = difference.fields.slice(0, Math.max(0, limit - nodes.length));
  for (const { path, from, to } of fields)
    terminal.line('  ', toned('warn', `~ ${path}`), `: ${fieldChange(from, to)}`);
  const hidden = nodes.length + difference.fields.length - limit;
  if (hidden > 0) terminal.line(`  and ${hidden} more; --json has all`);
}

export function fieldChange(from: unknown, to: unknown): string {
  return [from, to]
    .map((value) => (value === null || value === undefined ? '(none)' : JSON.stringify(value, withRanges)))
    .join(' -> ');
}

/** The statuses of a health check are lists of hundreds of numbers. */
function withRanges(_key: string, value: unknown): unknown {
  if (!Array.isArray(value) || value.length < 10 || !value.every(Number.isInteger)) return value;
  const runs: [first: number, last: number][] = [];
  for (const number of value) {
    const run = runs.at(-1);
    if (run?.[1] === number - 1) run[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`));
}
