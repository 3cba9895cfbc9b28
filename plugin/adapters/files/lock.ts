/**
 * Lets only one controller write to a state_dir. Node has no flock, and a process id means nothing in another
 * container. So a new controller deletes the lock file and waits: if its owner is alive, it puts the file back. An
 * owner that was paused meanwhile finds the new controller's file before its next write, and does not write.
 */
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { type Clock, sleep } from '../../lib/clock.js';
import { guard } from '../../lib/guard.js';
import { loop } from '../../lib/schedule.js';
import { hasCode } from './disk.js';

const CHECK_MS = 500;
const WAIT_MS = 3000;

export interface Lock {
  /** Throws if another controller has the lock. If nobody has, it takes it, so an emptied state_dir does no harm. */
  assertHeld(): void;
  release(): Promise<unknown>;
}

/** Rejects if another controller runs in `stateDir`. */
export async function acquireLock(stateDir: string, clock: Clock): Promise<Lock> {
  const path = join(stateDir, 'controller.lock');
  const ours = `process ${process.pid} on ${hostname()}\n${randomUUID()}\n`;
  const read = () => /^(process (\d+) on (.*))\n.+\n$/.exec(existsSync(path) ? readFileSync(path, 'utf8') : '');
  function assertHeld(): void {
    if (read() === null) {
      mkdirSync(stateDir, { recursive: true });
      writeFileSync(path, ours);
    }
    const [text, owner = 'it is starting'] = read() ?? [];
    if (text !== ours) throw new Error(`another controller uses it (${owner}); each needs a state_dir of its own`);
  }

  const [, , pid, host] = read() ?? [];
  rmSync(path, { force: true });
  if (pid !== undefined && (host !== hostname() || isRunning(Number(pid)))) await sleep(clock, WAIT_MS);
  assertHeld();
  // Errors are ignored here, since the next read or write meets the same error and reports it.
  const quietly = (action: () => unknown): Promise<boolean> => guard(() => {}, action);
  const keeper = loop(clock, () => quietly(assertHeld).then(() => clock.now() + CHECK_MS));
  keeper.request();
  return {
    assertHeld,
    release() {
      keeper.stop();
      return quietly(() => read()?.[0] === ours && rmSync(path));
    },
  };
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, 'ESRCH');
  }
}
