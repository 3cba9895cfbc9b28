/** Gives text such as `1 node` or `3 nodes`. */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** Gives text such as `30%` or `0.4%`, for a ratio from 0 to 1. */
export function percent(ratio: number): string {
  return `${Number((100 * ratio).toFixed(1))}%`;
}
