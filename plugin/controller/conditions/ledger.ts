/**
 * Turns the findings about one upstream, or about the controller, into conditions. It remembers when each began, so
 * `since` stays the same for as long as a condition lasts, also across a restart.
 */
import { groupBy } from '../../lib/collections.js';
import { type Finding, severityOf, worstFirst } from '../../model/conditions.js';
import { type Condition, timestampOf } from '../../model/status.js';

/** A new process needs time to list and probe. A condition that it has not found again by then has ended. */
const REDISCOVERY_MS = 60_000;
/** A condition's message has at most so many parts. */
const MAX_PARTS = 20;
const NONE: readonly Condition[] = [];

export interface ConditionChange {
  /** These include the conditions whose severity has changed. */
  readonly began: readonly Condition[];
  readonly ended: readonly Condition[];
}

function keyOf({ reason, subject }: Finding | Condition): string {
  return `${reason} ${subject ?? ''}`;
}

function byKey(conditions: readonly Condition[]): Map<string, Condition> {
  return new Map(conditions.map((condition) => [keyOf(condition), condition]));
}

export class Ledger {
  #current = NONE;
  /** What the history knows to hold. */
  #told = NONE;
  /** What held when the last process stopped, and has not been found again. */
  #recalled = NONE;
  #recalledUntil: number | undefined;

  get hasRecalled(): boolean {
    return this.#recalledUntil !== undefined;
  }

  /** Takes the conditions that the last process left open. `now` is of the steady clock. */
  recall(conditions: readonly Condition[], now: number): void {
    this.#told = this.#recalled = conditions;
    this.#recalledUntil = now + REDISCOVERY_MS;
  }

  /** Gives the conditions, worst first. Findings of one reason and subject become one condition. */
  update(findings: readonly Finding[], wall: number): readonly Condition[] {
    const known = byKey([...this.#current, ...this.#recalled]);
    const groups = groupBy(findings, keyOf);
    const next = [...groups].flatMap(([key, same]) => conditionOf(same, known.get(key), wall)).sort(worstFirst);
    if (this.#recalled.length > 0) this.#recalled = this.#recalled.filter((each) => !groups.has(keyOf(each)));
    if (next.length !== this.#current.length || next.some((each, at) => each !== this.#current[at]))
      this.#current = next;
    return this.#current;
  }

  /** What has begun and ended since the last call, if anything has. */
  takeChange(now: number): ConditionChange | undefined {
    if (now >= (this.#recalledUntil ?? Infinity)) this.#recalled = NONE;
    const holding = this.#recalled.length > 0 ? [...this.#current, ...this.#recalled] : this.#current;
    if (holding === this.#told) return undefined;
    const [told, holds] = [byKey(this.#told), byKey(holding)];
    const began = this.#current.filter((each) => told.get(keyOf(each))?.severity !== each.severity);
    const ended = this.#told.filter((each) => !holds.has(keyOf(each)));
    this.#told = holding;
    return began.length + ended.length > 0 ? { began, ended } : undefined;
  }
}

/** Gives `before` itself if nothing has changed. */
function conditionOf(findings: readonly Finding[], before: Condition | undefined, wall: number): Condition | [] {
  const [first] = findings;
  if (first === undefined) return [];
  const severity = severityOf(first);
  const message = joined([...new Set(findings.map(({ message }) => message))]);
  if (before?.severity === severity && before.message === message) return before;
  const since = before?.since ?? timestampOf(findings.reduce((at, { since = at }) => Math.min(at, since), wall));
  return { reason: first.reason, severity, message, since, subject: first.subject ?? null };
}

function joined(messages: readonly string[]): string {
  const shown = messages.slice(0, MAX_PARTS);
  // An upstream's own message may be one of its troubles with more words at the end.
  const parts = shown.filter((one) => !shown.some((other) => other.startsWith(`${one};`)));
  return [...parts, ...(messages.length > MAX_PARTS ? [`and ${messages.length - MAX_PARTS} more`] : [])].join('; ');
}
