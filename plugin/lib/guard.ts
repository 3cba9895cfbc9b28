/** Every timer and queued task runs under this guard, so that a bug in one task is reported and the others go on. */
import type { Clock } from './clock.js';

export type OnBug = (error: unknown) => void;

/** Tells whether the task ended without throwing. */
export async function guard(onBug: OnBug, task: () => unknown): Promise<boolean> {
  try {
    await task();
    return true;
  } catch (error) {
    onBug(error);
    return false;
  }
}

/** Gives the same clock, with every timer guarded. */
export function guarded(clock: Clock, onBug: OnBug): Clock {
  return {
    now: () => clock.now(),
    wall: () => clock.wall(),
    random: () => clock.random(),
    after: (delayMs, action) => clock.after(delayMs, () => void guard(onBug, action)),
  };
}

/** Reports the error of a task that nobody awaits, by throwing it from a timer of the guarded clock. */
export function reportBug(clock: Clock, error: unknown): void {
  clock.after(0, () => {
    throw error;
  });
}
