/**
 * Reloads the settings when the file or its key files change. Only a complete, valid configuration replaces the last
 * good one. Files are polled by path, which notices an edit, a rename and a swapped symlink alike.
 */
import { statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { Alarm, type Clock } from '../lib/clock.js';
import { type Log, messageOf } from '../lib/log.js';
import type { Observer } from '../model/events.js';
import { ConfigError, type ConfigSource, type Environment, formatConfigProblem, loadSettings } from './load.js';
import type { Settings } from './settings.js';
import { readText } from './text.js';

export interface ReloadOptions {
  readonly log: Log;
  readonly observe: Observer;
  /** Called only with settings that differ from the ones before. */
  readonly apply: (settings: Settings) => void;
}

const POLL_MS = 200;
/** A changed file is read once it has stayed the same for this long. */
const SETTLE_MS = 600;
/** A file that has only lost its last lines may still be being written, so we wait this long before we apply it. */
const SHORTENED_SETTLE_MS = 5000;

export class Reloader {
  readonly #source: ConfigSource;
  readonly #file: string | undefined;
  readonly #env: Environment;
  readonly #clock: Clock;
  readonly #poller: Alarm;
  #options: ReloadOptions | undefined;
  #good: { readonly settings: Settings; readonly text: string };
  /** For each file that the latest load read, its identity, size and times as we last saw them. */
  #stamps = new Map<string, string>();
  #dueAt = Infinity;
  #refusals: readonly string[] = [];
  #shortened: { readonly text: string; readonly until: number } | undefined;

  /** Throws a `ConfigError` unless there is a good configuration to start from. */
  constructor(source: ConfigSource, env: Environment, clock: Clock) {
    this.#source = source;
    this.#file = typeof source === 'string' ? source : undefined;
    this.#env = env;
    this.#clock = clock;
    this.#poller = new Alarm(clock, () => this.#poll());
    this.#good = this.#load();
  }

  get settings(): Settings {
    return this.#good.settings;
  }

  /** A sentence for each reason why the latest edit was refused. */
  get refusals(): readonly string[] {
    return this.#refusals;
  }

  /** Whether a file has changed, and the change has not been applied or refused yet. */
  get isPending(): boolean {
    const changed = (): boolean => [...this.#stamps].some(([path, seen]) => stampOf(path) !== seen);
    return this.#file !== undefined && this.#options !== undefined && (this.#dueAt !== Infinity || changed());
  }

  start(options: ReloadOptions): void {
    this.#options = options;
    if (this.#file !== undefined) this.#poller.set(this.#clock.now() + POLL_MS);
  }

  stop(): void {
    this.#options = undefined;
    this.#poller.set(Infinity);
  }

  /** Reads the files again, and tells whether they are now in effect. If they are not, the log says why. */
  reload(): boolean {
    if (this.#options === undefined) return false;
    const { log, observe, apply } = this.#options;
    this.#dueAt = Infinity;
    try {
      const loaded = this.#load();
      if (this.#mayBeUnfinished(loaded.text)) {
        log.info({ file: this.#file }, 'configuration only lost its last lines; waiting in case it is being written');
        return false;
      }
      const { settings, waiting } = keepFixed(this.settings, loaded.settings);
      const changed = !isDeepStrictEqual(settings, this.settings);
      if (changed) apply(settings);
      this.#good = { settings, text: loaded.text };
      this.#refusals = [];
      observe({ kind: 'reload', ok: true });
      log.info({ file: this.#file, changed }, 'configuration reloaded');
      if (waiting.length > 0) log.warn({ keys: waiting }, 'these changes need a restart to take effect');
      return true;
    } catch (error) {
      const problems = error instanceof ConfigError ? error.problems.map(formatConfigProblem) : [messageOf(error)];
      this.#refusals = problems
        .slice(0, 5)
        .map((problem) => `configuration refused, so the last good one stays: ${problem}`);
      observe({ kind: 'reload', ok: false });
      log.error({ problems }, 'configuration refused; the last good one stays');
      return false;
    }
  }

  #load(): { settings: Settings; text: string } {
    let text = '';
    this.#stamps = new Map();
    const settings = loadSettings(this.#source, this.#env, (path) => {
      // The stamp is taken before the read, so that the next poll notices a write that comes between the two.
      if (!this.#stamps.has(path)) this.#stamps.set(path, stampOf(path));
      const result = readText(path);
      if (path === this.#file && result.ok) text = result.text;
      return result;
    });
    return { settings, text };
  }

  /** A truncated file can be valid YAML: `port: 8080` becomes `port: 80`, or a selector loses its last tag. */
  #mayBeUnfinished(text: string): boolean {
    const lost = this.#good.text.startsWith(text) ? this.#good.text.slice(text.length) : '';
    if (lost.trim() === '') {
      this.#shortened = undefined;
      return false;
    }
    if (!text.endsWith('\n') && !lost.startsWith('\n')) {
      const message = 'ends in the middle of a line that was longer; if it is whole, end it with a line break';
      throw new ConfigError([{ file: this.#file, line: text.split('\n').length, field: '', message }]);
    }
    const now = this.#clock.now();
    if (this.#shortened?.text !== text) this.#shortened = { text, until: now + SHORTENED_SETTLE_MS };
    if (now >= this.#shortened.until) return false;
    this.#dueAt = this.#shortened.until;
    return true;
  }

  #poll(): void {
    const now = this.#clock.now();
    this.#poller.set(now + POLL_MS);
    for (const [path, seen] of this.#stamps) {
      const stamp = stampOf(path);
      if (stamp === seen) continue;
      this.#stamps.set(path, stamp);
      this.#dueAt = now + SETTLE_MS;
      this.#shortened = undefined;
    }
    if (now >= this.#dueAt) this.reload();
  }
}

/**
 * Gives a text that changes when the file does, following symlinks. A pipe can be read only once, so its stamp is
 * constant.
 */
function stampOf(path: string): string {
  try {
    const stats = statSync(path, { bigint: true });
    return stats.isFile() ? [stats.dev, stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join() : 'no file';
  } catch {
    return 'missing';
  }
}

/** The keys that a reload cannot apply, each with a test of whether it has changed. */
export const NEEDS_RESTART: Record<string, (was: Settings, now: Settings) => boolean | undefined> = {
  listen: (was, now) => !isDeepStrictEqual(was.listen, now.listen),
  listen_tls: (was, now) => !was.listenTls !== !now.listenTls,
  'gateway.mode': (was, now) => was.mode !== now.mode,
  state_dir: (was, now) => was.stateDir !== now.stateDir,
  state_url: (was, now) => !isDeepStrictEqual(was.stateLocation, now.stateLocation),
  advertise_url: (was, now) => was.advertiseUrl !== now.advertiseUrl,
  owner: (was, now) => was.owner !== now.owner,
  etcd: (was, now) => !was.etcd !== !now.etcd,
  'etcd.prefix': ({ etcd: was }, { etcd: now }) => was && now && was.prefix !== now.prefix,
  'etcd.election_prefix': ({ etcd: was }, { etcd: now }) => was && now && was.electionPrefix !== now.electionPrefix,
};

/** Gives the new settings, but with the running values of the keys that need a restart. `waiting` names those. */
function keepFixed(running: Settings, next: Settings): { settings: Settings; waiting: string[] } {
  const { listen, owner, stateDir, stateLocation, advertiseUrl, etcd: was } = running;
  const { etcd: now } = next;
  const etcd = was && now ? { ...was, endpoints: now.endpoints, auth: now.auth, tls: now.tls } : was;
  const waiting = Object.entries(NEEDS_RESTART).flatMap(([key, differs]) => (differs(running, next) ? [key] : []));
  const { listenTls } = waiting.includes('listen_tls') ? running : next;
  // A file that changes the mode was written for the next process, so none of it is applied.
  const rest = waiting.includes('gateway.mode') ? running : next;
  return { settings: { ...rest, listen, listenTls, owner, stateDir, stateLocation, advertiseUrl, etcd }, waiting };
}
