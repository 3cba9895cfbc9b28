import { durationRule } from '../declarations/rules.js';
import { durationMs } from '../lib/duration.js';
import { formatPath, type Path } from '../lib/problems.js';
import type { ConfigDocument } from './document.js';
import { ConfigError, type ConfigProblem } from './error.js';

/** Of each kind. Past this many, more would help no one. */
const MAX_FINDINGS = 1000;

/** Collects all that is wrong with a configuration, so that one attempt reports it all. One problem a field. */
export class Findings {
  readonly #document: ConfigDocument | undefined;
  readonly #problems = new Map<string, ConfigProblem>();
  readonly #faults: ConfigProblem[] = [];
  readonly #hints: ConfigProblem[] = [];

  constructor(document: ConfigDocument | undefined) {
    this.#document = document;
  }

  /** Wrong on any machine. */
  fault(path: Path, message: string): void {
    this.#add(this.#locate(path, message), false);
  }

  /** Missing here, like a variable or a key file, but perhaps not where the file will be used. */
  lack(path: Path, message: string): void {
    this.#add(this.#locate(path, message), true);
  }

  /** The gateway would refuse it. That fails `validate`; wherever a gateway is at hand, the verdict is its own. */
  foresee(path: Path, message: string): void {
    const problem = this.#locate(path, message);
    if (!this.#problems.has(problem.field)) this.#keep(this.#faults, problem);
  }

  /** Valid, and most likely not meant. It stops nothing. */
  hint(path: Path, message: string): void {
    this.#keep(this.#hints, this.#locate(path, message));
  }

  /** In milliseconds. One out of bounds is a fault. */
  duration(path: Path, text: string, min: string, max: string): number {
    for (const { message } of durationRule(path, text, min, max)) this.fault(path, message);
    return durationMs(text);
  }

  /** A variable is set, but to something unusable. */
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
    // There is no use in reading on.
    if (this.#faults.push(problem) >= MAX_FINDINGS) throw new ConfigError(this.#faults);
  }

  #keep(list: ConfigProblem[], problem: ConfigProblem): void {
    if (list.length < MAX_FINDINGS) list.push(problem);
  }
}
