/**
 * Tunes V8's garbage collector for a process that keeps a large fleet in memory, and reads all of it again and again.
 */
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Later releases lack some of the flags that we set for this one. */
const IS_NODE_20 = process.version.startsWith('v20.');

/** Each of these lowers the peak memory, or the CPU at rest, that `npm run bench` reports. */
const V8_FLAGS = [
  // On a large machine, V8 would let the heap grow to four times the live data before it collects.
  '--heap-growing-percent=25',
  // V8 would compact the heap between two refreshes, in a long pause, and the next refresh would grow it again.
  // `--no-memory-reducer` is read only when V8 starts, so we put the reducer's first run off by three weeks instead.
  '--gc-memory-reducer-start-delay-ms=2000000000',
  // Few young objects survive, so waking other threads to copy them costs more than it saves.
  '--no-parallel-scavenge',
  // These two are for `noteGarbage`.
  '--expose-gc',
  '--no-concurrent-array-buffer-sweeping',
  // V8 would spend memory on optimising code that only a cold start runs.
  ...(IS_NODE_20 ? ['--interrupt-budget=800000'] : []),
];

const MAX_GARBAGE_BYTES = 8 * 2 ** 20;
/** The young generation grows by doubling, so it stops at 8 MB. */
const YOUNG_GROWS_BELOW_BYTES = 6 * 2 ** 20;

let collect: ((options: { type: 'minor' }) => void) | undefined;
let garbageBytes = 0;

/**
 * This affects the whole process, so only the program calls it, and never the library. Call it before other modules are
 * loaded, because V8 schedules its memory reducer as soon as the heap first grows.
 */
export function tuneHeap(): void {
  for (const flag of V8_FLAGS) setFlagsFromString(flag);
  // Only a context that is made after the flag was set has the function.
  collect = runInNewContext('gc');
  if (IS_NODE_20) limitYoungGeneration();
}

/**
 * This saves about 20 MB. V8 reads `--max-semi-space-size` only when it starts, so we turn growth off instead. It is
 * turned on again whenever V8 has shrunk the young generation, as it does when the process is idle.
 */
function limitYoungGeneration(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    const mayGrow = young && young.space_used_size + young.space_available_size < YOUNG_GROWS_BELOW_BYTES;
    setFlagsFromString(`--semi-space-growth-factor=${mayGrow ? 2 : 1}`);
  }).observe({ type: 'gc' });
}

/**
 * Call this for each buffer of a long reply, once it has been read. Left alone, V8 lets 32 MB of them pile up, takes
 * that for growth of the heap, and collects the whole heap at each refresh. A minor collection frees them in about 1
 * ms.
 */
export function noteGarbage(bytes: number): void {
  garbageBytes += bytes;
  if (garbageBytes < MAX_GARBAGE_BYTES) return;
  garbageBytes = 0;
  collect?.({ type: 'minor' });
}
