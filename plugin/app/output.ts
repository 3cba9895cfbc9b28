/** Writes the log. If the disk is full or no one reads the pipe, lines are dropped and the controller keeps working. */
import type { Writable } from 'node:stream';
import { type Logger, type LoggerOptions, pino } from 'pino';

const MAX_UNWRITTEN_BYTES = 1024 * 1024;

function ignore(): void {}

export function createLog(options: LoggerOptions, stream: Writable): Logger {
  let lost = 0;
  stream.off('error', ignore).on('error', ignore);
  const log = pino(options, {
    write(line) {
      if (stream.writableLength > MAX_UNWRITTEN_BYTES) lost += 1;
      else stream.write(line, onWritten);
    },
  });
  function onWritten(error: Error | null | undefined): void {
    if (error) lost += 1;
    if (error || lost === 0 || stream.writableLength > 0) return;
    const lines = lost;
    lost = 0;
    log.error({ lines }, 'lines of the log were lost, since they could not be written');
  }
  return log;
}
