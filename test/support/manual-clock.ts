/** A clock that moves only when told to. */
export function manualClock() {
  let now = 0;
  const timers = new Set();
  return {
    now: () => now,
    wall: () => now,
    random: () => 0,
    after(delayMs, action) {
      const timer = { at: now + delayMs, action };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    /** Runs the timers that fall due on the way. */
    advance(ms) {
      const end = now + ms;
      for (;;) {
        const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        if (next === undefined) break;
        timers.delete(next);
        now = Math.max(now, next.at);
        next.action();
      }
      now = end;
    },
    /** As when the process is paused: time passes, and no timer has run yet. */
    jump(ms) {
      now += ms;
    },
  };
}
