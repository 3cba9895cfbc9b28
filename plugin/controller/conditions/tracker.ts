/**
 * Keeps the conditions of every upstream and of the controller. It looks once a second, so that a condition's start
 * does not depend on when someone asks, and the history hears of it. An upstream at rest is looked at only once a
 * minute.
 */
import { Alarm, type Clock } from '../../lib/clock.js';
import { getOrInsert } from '../../lib/collections.js';
import { type Finding, failsCheck } from '../../model/conditions.js';
import type { Condition } from '../../model/status.js';
import type { View } from '../../sync/view.js';
import { type ConditionChange, Ledger } from './ledger.js';

const TICK_MS = 1000;
/** Some conditions change with time or traffic alone. An unchanged upstream is looked at again after this long. */
const AGAIN_MS = { busy: 5000, atRest: 60_000 };

/** In both functions, the name is the upstream's, or null for the controller. */
export interface ConditionHistory {
  conditions(name: string | null, change: ConditionChange): void;
  /** What held when the last process stopped. It is `undefined` until the history has been loaded. */
  openConditions(name: string | null): readonly Condition[] | undefined;
}

interface Ports {
  readonly clock: Clock;
  readonly history: ConditionHistory;
  views(): readonly View[];
  /** This changes whenever a view does. */
  revision(): number;
  ofUpstream(view: View): readonly Finding[];
  ofController(): readonly Finding[];
  /** Whether its requests have failed lately, which changes conditions without changing a view. */
  hasFaults(view: View): boolean;
}

interface Entry {
  readonly ledger: Ledger;
  view: View;
  lookedAt: number;
  isTroubled: boolean;
}

export class ConditionTracker {
  readonly #ports: Ports;
  readonly #alarm: Alarm;
  readonly #controller = new Ledger();
  /** By upstream id. */
  readonly #entries = new Map<string, Entry>();
  /** When the views were last gone through, and their revision then. */
  #swept = { at: -Infinity, revision: 0 };

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#alarm = new Alarm(ports.clock, () => this.#tick());
  }

  start(): void {
    this.#alarm.set(this.#ports.clock.now() + TICK_MS);
  }

  stop(): void {
    this.#alarm.set(Infinity);
  }

  ofController(findings = this.#ports.ofController()): readonly Condition[] {
    return this.#update(this.#controller, null, findings);
  }

  ofUpstream(view: View, findings = this.#ports.ofUpstream(view)): readonly Condition[] {
    const entry = this.#entryOf(view);
    const conditions = this.#update(entry.ledger, view.name, findings);
    entry.view = view;
    entry.lookedAt = this.#ports.clock.now();
    entry.isTroubled = conditions.some(failsCheck) || this.#ports.hasFaults(view);
    return conditions;
  }

  #entryOf(view: View): Entry {
    return getOrInsert(this.#entries, view.id, () => ({
      ledger: new Ledger(),
      view,
      lookedAt: -Infinity,
      isTroubled: false,
    }));
  }

  #update(ledger: Ledger, name: string | null, findings: readonly Finding[]): readonly Condition[] {
    const { clock, history } = this.#ports;
    const open = ledger.hasRecalled ? undefined : history.openConditions(name);
    if (open) ledger.recall(open, clock.now());
    return ledger.update(findings, clock.wall());
  }

  #tick(): void {
    this.start();
    this.ofController();
    this.#tell(this.#controller, null);
    const [now, revision] = [this.#ports.clock.now(), this.#ports.revision()];
    if (revision === this.#swept.revision && now < this.#swept.at + AGAIN_MS.busy) return;
    this.#swept = { at: now, revision };
    const views = this.#ports.views();
    for (const view of views) {
      const entry = this.#entries.get(view.id) ?? this.#entryOf(view);
      const isBusy = entry.isTroubled || !entry.ledger.hasRecalled || this.#ports.hasFaults(view);
      const isDue = now >= entry.lookedAt + (isBusy ? AGAIN_MS.busy : AGAIN_MS.atRest);
      if (isDue || differs(entry.view, view)) this.ofUpstream(view);
      entry.view = view;
      this.#tell(entry.ledger, view.name);
    }
    if (this.#entries.size > views.length) this.#forgetAllBut(new Set(views.map(({ id }) => id)));
  }

  #forgetAllBut(ids: ReadonlySet<string>): void {
    for (const [id, { ledger, view }] of this.#entries) {
      if (ids.has(id)) continue;
      ledger.update([], this.#ports.clock.wall());
      this.#tell(ledger, view.name, Infinity);
      this.#entries.delete(id);
    }
  }

  #tell(ledger: Ledger, name: string | null, now = this.#ports.clock.now()): void {
    const change = ledger.hasRecalled ? ledger.takeChange(now) : undefined;
    if (change) this.#ports.history.conditions(name, change);
  }
}

/** A read that finds nothing new makes a new view too, so the parts that conditions depend on are compared. */
function differs(a: View, b: View): boolean {
  return (
    a !== b &&
    (a.plan !== b.plan ||
      a.stored !== b.stored ||
      a.flags !== b.flags ||
      a.isSettled !== b.isSettled ||
      a.summary.reason !== b.summary.reason ||
      a.trouble?.reason !== b.trouble?.reason)
  );
}
