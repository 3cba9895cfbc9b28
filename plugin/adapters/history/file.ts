/** The history in state_dir. */
import { createReadStream } from 'node:fs';
import { appendFile, constants, mkdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { MAX_STORED_BYTES } from './retention.js';
import type { HistoryStore } from './store.js';

export class FileHistory implements HistoryStore {
  readonly isLocal = true;
  readonly restMs = 0;
  readonly beatMs = 5000;
  readonly trafficBytesPerDay = 200e6;
  readonly place: string;
  readonly #folder: string;
  readonly #beatPath: string;
  /** A write that fails may leave half a line. */
  #isWhole = false;

  constructor(folder: string) {
    this.#folder = folder;
    this.place = join(folder, 'history.jsonl');
    this.#beatPath = join(folder, 'heartbeat');
  }

  async load(): ReturnType<HistoryStore['load']> {
    const stats = await stat(this.place).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    if (stats && !stats.isFile()) throw new Error('it is not a file');
    const beat = await readFile(this.#beatPath, 'utf8').catch(() => undefined);
    return { beat, lines: stats ? this.#lines(Math.max(0, stats.size - 2 * MAX_STORED_BYTES)) : [] };
  }

  /** Throws if the file has gone, since a new one would lack its first line. */
  async append(text: string): Promise<boolean> {
    if (!this.#isWhole) return false;
    this.#isWhole = false;
    await appendFile(this.place, text, { flag: constants.O_WRONLY | constants.O_APPEND });
    this.#isWhole = true;
    return true;
  }

  async replace(text: string): Promise<void> {
    const draft = `${this.place}.new`;
    await mkdir(this.#folder, { recursive: true });
    try {
      await writeFile(draft, text, { mode: 0o600, flush: true });
      await rename(draft, this.place);
      this.#isWhole = true;
    } finally {
      await rm(draft, { force: true });
    }
  }

  /** Every heartbeat has the same length. The file is not truncated first, so a kill cannot leave it empty. */
  beat(text: string): Promise<void> {
    return writeFile(this.#beatPath, text, { mode: 0o600, flag: constants.O_WRONLY | constants.O_CREAT });
  }

  async *#lines(start: number): AsyncGenerator<string> {
    const input = createReadStream(this.place, { start });
    try {
      yield* createInterface({ input, crlfDelay: Infinity });
    } finally {
      input.destroy();
    }
  }
}
