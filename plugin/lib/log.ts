/** The part of pino that we use. A line is a constant message plus fields. */
export interface Log {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export const silentLog: Log = { debug() {}, info() {}, warn() {}, error() {} };

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
