/** Numbers, times and messages as people read them. */

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});
const AMOUNT = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

/** Puts `web-2` before `web-10`. */
export const compareNames = new Intl.Collator('en', { numeric: true }).compare;

/** The date and the time, in the browser's time zone. */
export function moment(ms: number): string {
  return MOMENT.format(ms);
}

export function span(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function whole(value: number): string {
  return value.toLocaleString('en');
}

/** A small part that is more than nothing never reads as 0%. */
export function percent(part: number): string {
  return `${Number((part * 100).toPrecision(part < 0.1 ? 2 : 3))}%`;
}

export function rate(perSecond: number): string {
  return `${AMOUNT.format(perSecond)}/s`;
}

export function latency(ms: number): string {
  return ms < 1000 ? `${AMOUNT.format(ms)} ms` : `${AMOUNT.format(ms / 1000)} s`;
}

/** An unknown value is shown as a dash, and never as zero. */
export function shown(value: number | null | undefined, format: (value: number) => string): string {
  return value === null || value === undefined ? '–' : format(value);
}

/** A message that opens with a name or a tag keeps its case. */
export function sentence(message: string): string {
  return message.replace(/^[a-z](?=[a-z]*([ ,]|: |$))/, (first) => first.toUpperCase()).replace(/(?<=[^.?!])$/, '.');
}

/** Turns a reason such as `NoMatchingInstances` into "No matching instances". */
export function labelOf(reason: string): string {
  return reason.replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
}
