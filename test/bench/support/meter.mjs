/**
 * Preloaded into the controller. On SIGUSR2 it prints the process's own accounting as a line of JSON on stderr.
 * SIGWINCH starts and stops the sampling of the event loop: a timer that fires every millisecond costs CPU, so it must
 * not run while CPU is measured.
 */
import { readFileSync } from 'node:fs';

let sampler;
/** Since the last signal. `ownMs` leaves out the time for which other threads kept this one from a core. */
let stall = { longestMs: 0, ownMs: 0 };

function moment() {
  const [, waitedNs] = readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ');
  return { at: performance.now(), waitedMs: waitedNs / 1e6 };
}

function sampleStalls() {
  let last = moment();
  return setInterval(() => {
    const now = moment();
    const gapMs = now.at - last.at;
    stall.longestMs = Math.max(stall.longestMs, gapMs);
    stall.ownMs = Math.max(stall.ownMs, gapMs - (now.waitedMs - last.waitedMs));
    last = now;
  }, 1).unref();
}

process.on('SIGUSR2', () => {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  const reading = { cpuSeconds: (userCPUTime + systemCPUTime) / 1e6, peakBytes: maxRSS * 1024, stall };
  process.stderr.write(`${JSON.stringify({ reading })}\n`);
  stall = { longestMs: 0, ownMs: 0 };
});

process.on('SIGWINCH', () => {
  sampler = sampler ? clearInterval(sampler) : sampleStalls();
});
