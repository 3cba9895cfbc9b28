/** What the reports on a terminal share: ages, sections, conditions and differences. */
import { commandFor, kindOfCondition, type Severity } from '../../model/conditions.js';
import type { Condition, Difference } from '../../model/status.js';
import { type Terminal, type Text, type Tone, toned } from './terminal.js';

export type Row = readonly Text[];

const TONES: Record<Severity, Tone> = { critical: 'bad', warning: 'warn', info: 'faint' };

export function age(at: string | null, now: number): string {
  if (at === null) return 'never';
  const seconds = Math.max(0, Math.floor((now - Date.parse(at)) / 1000));
  if (seconds < 120) return `${seconds}s ago`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m ago`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h ago` : `${Math.floor(seconds / 86_400)}d ago`;
}

/** A reason has the colour of the worst of `conditions`, or without those, of its own severity. */
export function reasonText(reason: string, conditions: readonly Condition[] = []): Text {
  const worst = conditions.find(({ severity }) => severity !== 'info')?.severity;
  if (worst === undefined && reason === 'Discovered') return toned('good', reason);
  return toned(TONES[worst ?? kindOfCondition(reason)?.severity ?? 'warning'] ?? 'warn', reason);
}

export const CONDITION_HEADINGS = ['SEVERITY', 'CONDITION', 'SINCE', 'MESSAGE'];

export function conditionRow({ severity, reason, since, message }: Condition, now: number): Row {
  return [toned(TONES[severity] ?? 'warn', severity), reason, age(since, now), message];
}

/** Each condition that is worse than info is followed by what to do about it. `name` is the upstream's. */
export function printConditions(
  terminal: Terminal,
  conditions: readonly Condition[],
  now: number,
  name?: string,
): void {
  const rows = conditions.flatMap((condition) => {
    const advice = condition.severity === 'info' ? undefined : kindOfCondition(condition.reason)?.advice;
    const command = commandFor(condition, name);
    // The reader has just run `status`.
    const next = command && !command.startsWith('apisix-ec2 status') ? ` Command: ${command}` : '';
    return [conditionRow(condition, now), ...(advice ? [['', '', '', toned('faint', advice + next)]] : [])];
  });
  section(terminal, CONDITION_HEADINGS, rows);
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
