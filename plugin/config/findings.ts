import { durationRule } from '../declarations/rules.js';
import { durationMs } from '../lib/duration.js';
import { formatPath, type Path } from '../lib/problems.js';
import type { ConfigDocument } from './document.js';
import { ConfigError, type ConfigProblem } from './error.js';

/** The limit for each kind of finding. A longer list would help no one. */
const MAX_FINDINGS = 1000;

/**
 * Collects everything that is wrong with a configuration, so that one run reports it all. Each field gets one problem
 * at most.
 */
export class Findings {
  readonly #document: ConfigDocument | undefined;
  readonly #problems = new Map<string, ConfigProblem>();
  readonly #faults: ConfigProblem[] = [];
  readonly #hints: ConfigProblem[] = [];

  constructor(document: ConfigDocument | undefined) {
    this.#document = document;
  }

  /** Records a mistake that is wrong on any machine. */
  fault(path: Path, message: string): void {
    this.#add(this.#locate(path, message), false);
  }

  /**
   * Records that this machine lacks something, such as a variable or a key file. It may exist where the file will be
   * used.
   */
  lack(path: Path, message: string): void {
    this.#add(this.#locate(path, message), true);
  }

  /**
   * Records that the gateway would refuse a value. This fails only `validate`, since other commands can ask the
   * gateway.
   */
  foresee(path: Path, message: string): void {
    const problem = this.#locate(path, message);
    if (!this.#problems.has(problem.field)) this.#keep(this.#faults, problem);
  }

  /** Records a warning about a value that is valid but probably a mistake. */
  hint(path: Path, message: string): void {
    this.#keep(this.#hints, this.#locate(path, message));
  }

  /** Gives a duration in milliseconds, and records a fault if it is out of bounds. */
  duration(path: Path, text: string, min: string, max: string): number {
    for (const { message } of durationRule(path, text, min, max)) this.fault(path, message);
    return durationMs(text);
  }

  /** Records that a variable has an unusable value. */
  badVariable(name: string, message: string): void {
    this.#add({ file: undefined, line: undefined, field: name, message }, true);
  }

  /** Throws a `ConfigError` if anything was found. */
  requireNone(): void {
    if (this.#problems.size > 0) throw new ConfigError([...this.#problems.values()]);
  }

  /** Throws a `ConfigError` if there is a fault, and otherwise gives the lacks and the hints. */
  requireNoFault(): ConfigProblem[] {
    if (this.#faults.length > 0) throw new ConfigError(this.#faults);
    return [...this.#problems.values(), ...this.#hints];
  }

  #locate(path: Path, message: string): ConfigProblem {
    const bare = { file: undefined, line: undefined, field: formatPath(path), message };
    return this.#document?.locate({ path, message }) ?? bare;
  }

  #add(problem: ConfigProblem, lack: boolean): void {
    if (this.#problems.has(problem.field)) return;
    if (this.#problems.size < MAX_FINDINGS) this.#problems.set(problem.field, problem);
    if (lack) return;
    // With this many faults, there is no point in reading further.
    if (this.#faults.push(problem) >= MAX_FINDINGS) throw new ConfigError(this.#faults);
  }

  #keep(list: ConfigProblem[], problem: ConfigProblem): void {
    if (list.length < MAX_FINDINGS) list.push(problem);
  }
}
