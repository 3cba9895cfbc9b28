/** Turns what happens into the events of the history. It is a record only, and no plan depends on it. */
import type { Clock } from '../lib/clock.js';
import { reportBug } from '../lib/guard.js';
import { count } from '../lib/words.js';
import type { Recorder } from '../model/events.js';
import { type HistoryEvent, type Past, PLACE_KINDS } from '../model/history.js';
import type { Attribution, EvacuationOrder } from '../model/operations.js';
import { type Condition, conditionSchema, timestampOf } from '../model/status.js';
import type { View } from '../sync/view.js';
import { changesOf, type Event, statesOf } from './changes.js';
import { Deploys } from './deploys.js';
import { countsOf } from './report.js';
import { factsOf, knownIn } from './sightings.js';

/** Conditions that every start or change brings, or that are only advice. */
const UNRECORDED = ['Syncing', 'Pending', 'Starting', 'Scanning', 'Advisory'];

interface Ports {
  readonly clock: Clock;
  readonly record?: Recorder;
  readonly past?: Past;
  views(): readonly View[];
  /** The upstreams that select an instance. */
  viewsOf(instanceId: string): readonly View[];
}

export class History {
  readonly #ports: Ports;
  readonly #deploys = new Deploys();
  /** States wait until the stored history has been read, since it may have them already. */
  #hasPast: boolean;

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#hasPast = ports.past === undefined;
  }

  start(): void {
    const { clock, past, views } = this.#ports;
    const startedAt = clock.wall();
    past?.opened
      .then((aliveAt) => {
        this.#hasPast = true;
        if (aliveAt !== undefined) this.#add(downtimeOf(Math.min(aliveAt, startedAt), startedAt));
        for (const view of views()) this.#addStates(undefined, view);
      })
      .catch((error: unknown) => reportBug(clock, error));
  }

  knows(name: string, instanceId: string): boolean {
    return this.#ports.past?.latest(name, instanceId) !== undefined;
  }

  hook(instanceId: string, message: string): void {
    const views = this.#ports.record ? this.#ports.viewsOf(instanceId) : [];
    for (const name of views.length > 0 ? views.map(({ name }) => name) : [null]) {
      this.#addAbout(instanceId, { kind: 'hook', name, message });
    }
  }

  command(command: string, name: string, instanceId: string | undefined, order: Attribution): void {
    const event = { ...commandOf(command, instanceId, order), name };
    if (instanceId === undefined) this.#add(event);
    else this.#addAbout(instanceId, event);
  }

  /** `upstreams` are the names of those that have an instance in the zone. */
  evacuation(order: EvacuationOrder, upstreams: readonly string[]): void {
    const { zone, cancel } = order;
    this.#add({ ...commandOf(cancel ? 'cancel evacuation' : 'evacuate', zone, order), zone, upstreams });
  }

  traffic(name: string, news: Pick<HistoryEvent, 'message' | 'suspect' | 'ended'>): void {
    const { kind, id } = news.suspect ?? {};
    if (kind === 'node' && id) this.#addAbout(id, { kind: 'traffic', name, ...news });
    else this.#add({ kind: 'traffic', name, ...news });
  }

  /** A `name` of null stands for the controller. */
  conditions(name: string | null, change: Readonly<Record<'began' | 'ended', readonly Condition[]>>): void {
    const add = ({ reason, severity, message, subject, since }: Condition, ended?: true): void => {
      if (UNRECORDED.includes(reason)) return;
      this.#add({ kind: 'condition', name, message, reason, severity, subject, since, ended });
    };
    for (const condition of change.ended) add(condition, true);
    for (const condition of change.began) add(condition);
  }

  /** Those that the history has as begun and not ended. `undefined` until it has been read. */
  openConditions(name: string | null): readonly Condition[] | undefined {
    if (!this.#hasPast) return undefined;
    const events = this.#ports.past?.states({ name, kinds: ['condition'] }) ?? [];
    return events.flatMap((event) => (event.ended ? [] : (conditionSchema.safeParse(event).data ?? [])));
  }

  onView(before: View, view: View): void {
    if (this.#ports.record === undefined) return;
    this.#addAll(changesOf(before, view), before, view);
    if (this.#hasPast) this.#addStates(before, view);
  }

  #addStates(before: View | undefined, view: View): void {
    const { past, clock } = this.#ports;
    const latest = (topic: string) => past?.latest(view.name, topic);
    const now = () => timestampOf(clock.wall());
    const deploys = past ? this.#deploys.eventsOf(before, view, () => latest('deploy'), now) : [];
    this.#addAll([...statesOf(before, view, latest), ...deploys], before ?? view, view);
  }

  #addAll(events: readonly Event[], before: View, view: View): void {
    if (events.length === 0) return;
    const { past } = this.#ports;
    const counts = countsOf(view);
    const ids = new Set(events.flatMap(({ instance_id: id }) => id ?? []));
    const [was, is] = ids.size > 0 ? [knownIn(before, ids), knownIn(view, ids)] : [];
    for (const event of events) {
      const id = event.instance_id ?? '';
      // AWS gives no address for a terminated instance, but a search must still find it by that.
      const { address, zone } = past?.latest(view.name, id) ?? {};
      const facts = { address, zone, ...factsOf(before, was?.get(id)), ...factsOf(view, is?.get(id)) };
      const shown = PLACE_KINDS.includes(event.kind) ? facts : { address: facts.address, zone: facts.zone };
      // An instance that is not a node changes no count.
      const isCounted = event.kind !== 'out' && event.kind !== 'gone';
      this.#add({ name: view.name, ...(isCounted && { counts }), ...shown, ...event });
    }
  }

  #addAbout(instanceId: string, event: Event): void {
    const view = this.#ports.viewsOf(instanceId).find(({ name }) => name === event.name);
    const { address, zone } = view ? factsOf(view, knownIn(view, new Set([instanceId])).get(instanceId)) : {};
    this.#add({ ...event, instance_id: instanceId, address, zone });
  }

  #add(event: Event): void {
    const { clock, record } = this.#ports;
    record?.({ at: timestampOf(clock.wall()), name: null, instance_id: null, ...event });
  }
}

function commandOf(command: string, subject: string | undefined, { reason, from, by }: Attribution): Event {
  return { kind: 'command', message: subject ? `${command} ${subject}` : command, command, reason, from, by };
}

/** A killed controller may have run on for a moment after its last heartbeat. */
function downtimeOf(from: number, to: number): Event {
  const seconds = Math.ceil((to - from) / 1000);
  const length = seconds < 120 ? count(seconds, 'second') : count(Math.ceil(seconds / 60), 'minute');
  const message = `no controller ran for up to ${length}`;
  return { kind: 'downtime', at: timestampOf(to), down_since: timestampOf(from), message };
}
