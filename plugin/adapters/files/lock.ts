/**
 * At most one controller writes to a state_dir. Node has no flock, and a process id means nothing in another container,
 * so a newcomer removes the lock and waits: a holder that lives puts it back. One that was paused meanwhile finds
 * another's lock before its next write. Nothing is written at rest.
 */
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { type Cancel, type Clock, sleep } from '../../lib/clock.js';
import { hasCode, unlessMissing } from './disk.js';

const CHECK_MS = 500;
const CHALLENGE_MS = 3000;
const FORMAT = /^process (\d+) on ([!-~]+)\n[\w-]+\n$/;

export class Lock {
  readonly #clock: Clock;
  readonly #folder: string;
  readonly #path: string;
  readonly #text = `process ${process.pid} on ${hostname().replace(/[^!-~]/g, '_') || '_'}\n${randomUUID()}\n`;
  #cancel: Cancel | undefined;

  constructor(stateDir: string, clock: Clock) {
    this.#clock = clock;
    this.#folder = stateDir;
    this.#path = join(stateDir, 'controller.lock');
  }

  /** Rejects if another controller runs here. */
  async acquire(): Promise<void> {
    const holder = this.#read();
    if (holder !== undefined) {
      rmSync(this.#path, { force: true });
      if (!hasEnded(holder)) await sleep(this.#clock, CHALLENGE_MS);
    }
    this.assertHeld();
    this.#watch();
  }

  /** Takes the lock if no one has it, so a state_dir that was emptied does no harm. */
  assertHeld(): void {
    const holder = this.#read() ?? this.#take();
    if (holder === this.#text) return;
    throw new Error(`another controller uses it (${holder.split('\n')[0]}); each needs a state_dir of its own`);
  }

  release(): void {
    this.#cancel?.();
    attempt(() => this.#read() === this.#text && rmSync(this.#path));
  }

  #watch(): void {
    this.#cancel = this.#clock.after(CHECK_MS, () => {
      attempt(() => this.assertHeld());
      this.#watch();
    });
  }

  /** A damaged lock is no one's. */
  #read(): string | undefined {
    try {
      const text = readFileSync(this.#path, 'utf8');
      if (FORMAT.test(text)) return text;
      rmSync(this.#path, { force: true });
      return undefined;
    } catch (error) {
      return unlessMissing(error);
    }
  }

  #take(): string {
    mkdirSync(this.#folder, { recursive: true });
    try {
      writeFileSync(this.#path, this.#text, { flag: 'wx' });
      return this.#text;
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
      return this.#read() ?? 'it is starting';
    }
  }
}

function hasEnded(holder: string): boolean {
  const [, pid, host] = FORMAT.exec(holder) ?? [];
  try {
    if (host === hostname()) process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return hasCode(error, 'ESRCH');
  }
}

/** For where a failure has no one to tell. The next read or write meets it again, and reports it. */
function attempt(action: () => unknown): void {
  try {
    action();
  } catch {}
}
