#!/usr/bin/env node
/** The `apisix-ec2` program. When a command is done the process ends, whatever call to AWS is still hanging. */
import { tuneHeap } from '../lib/heap.js';

tuneHeap();
const { runCli } = await import('../app/cli/program.js');

const streams = [process.stdout, process.stderr];
// A reader that has seen enough, as in `status | head`, is not a failure.
for (const stream of streams) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

const exitCode = await runCli(process.argv.slice(2), process);
await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write('', flushed))));
process.exit(exitCode);
