/**
 * Measures how long requests still fail after the controller's probe has found a node sick. It plays each scene of
 * test/gateway/sickness.ts, such as gRPC, a stream route and a gateway that restarts, on real gateways that it starts
 * with APISIX_COMMAND.
 *
 * docs/performance.md has the results.
 */
import { play, SCENES } from '../gateway/sickness.js';
import { atEnd, benchmark, printTable } from './support/run.js';

const GRACE_MS = 250;

await benchmark({ options: { rounds: 3 }, limitMinutes: 30 }, async ({ rounds }) => {
  const rows = [];
  for (const [title, scene] of Object.entries(SCENES)) {
    const results = [];
    while (results.length < rounds) {
      // Each round's installation is gone before the next one starts.
      const undoings = [];
      const undo = async () => {
        while (undoings.length > 0) await undoings.pop()();
      };
      atEnd(undo);
      results.push(await play((undoing) => undoings.push(undoing), scene, GRACE_MS));
      await undo();
    }
    const late = results.flatMap((result) => result.late);
    const last = results.map(({ lastFailureMs }) => lastFailureMs ?? 'none');
    const failures = late.flatMap(({ failure }) => failure ?? []);
    const failed = failures.length === 0 ? 0 : `${failures.length} (${[...new Set(failures)].join(', ')})`;
    rows.push([title, last.join(', '), late.length, failed]);
  }
  printTable([['Scene', 'Last failure, in ms after the verdict', `Requests after ${GRACE_MS} ms`, 'Failed'], ...rows]);
});
