/** Numbers, times and messages as people read them. */

export function span(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** A part that is not nothing never reads as 0%. */
export function percent(part: number): string {
  return `${Number((part * 100).toPrecision(part < 0.1 ? 2 : 3))}%`;
}

/** A message that opens with a name or a tag keeps its case. */
export function sentence(message: string): string {
  return message.replace(/^[a-z](?=[a-z]*[ ,]|[a-z]*$)/, (first) => first.toUpperCase()).replace(/(?<=[^.?!])$/, '.');
}

/** Gives a test of whether every word of the query stands in one of the texts, in any case. */
export function searchFor(query: string): (texts: readonly (string | null | undefined)[]) => boolean {
  const words = query.toLowerCase().split(/\s+/);
  return (texts) => {
    const text = texts.join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
}
