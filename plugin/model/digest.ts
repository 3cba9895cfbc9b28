/**
 * A digest sums up one collection of the gateway's etcd. Gateways compute it from what they hold (digests.lua), and the
 * controller from what it has read, so the two are equal unless one of them has missed a change.
 */
import type { JsonObject } from '../../admin-client/wire.js';

/**
 * A resource's part of a digest. The time is in it because revisions repeat in another cluster, and after a restore.
 */
export function markOf(revision: number, { update_time: time }: JsonObject): number {
  return revision + (typeof time === 'number' ? time : 0);
}

/** Every write has a higher revision than all before it, so any change alters the count or the sum. */
export function digestOf(marks: Iterable<number>): string {
  let [count, sum] = [0, 0];
  for (const mark of marks) {
    count += 1;
    sum += mark;
  }
  return `${count}/${sum.toFixed(0)}`;
}
