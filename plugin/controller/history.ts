/** Turns what happens into the events of the history. It is a record only, and nothing reads it to decide. */
import { sameDeclaration } from '../declarations/declaration.js';
import type { Clock } from '../lib/clock.js';
import type { Recorder } from '../model/events.js';
import type { HistoryEvent } from '../model/history.js';
import type { Attribution } from '../model/operations.js';
import { withoutSecrets } from '../model/secrets.js';
import { timestampOf } from '../model/status.js';
import { demotedOf } from '../planning/document.js';
import { readHeading } from '../planning/labels.js';
import { identityOf } from '../planning/model.js';
import type { View } from '../sync/view.js';
import { countsOf } from './report.js';

type Event = Pick<HistoryEvent, 'kind' | 'message'> & Partial<HistoryEvent>;

export class History {
  readonly #clock: Clock;
  readonly #record: Recorder | undefined;
  readonly #namesOf: (instanceId: string) => readonly string[];

  /** `namesOf` gives the upstreams that select an instance. */
  constructor(clock: Clock, record: Recorder | undefined, namesOf: (instanceId: string) => readonly string[]) {
    this.#clock = clock;
    this.#record = record;
    this.#namesOf = namesOf;
  }

  hook(instanceId: string, message: string): void {
    const names = this.#record ? this.#namesOf(instanceId) : [];
    for (const name of names.length > 0 ? names : [null])
      this.#add({ kind: 'hook', name, instance_id: instanceId, message });
  }

  command(command: string, name: string | null, subject: string | undefined, { reason, from }: Attribution): void {
    const message = subject === undefined ? command : `${command} ${subject}`;
    const instanceId = name !== null && subject !== undefined ? subject : null;
    this.#add({ kind: 'command', name, instance_id: instanceId, message, command, reason, from });
  }

  traffic(name: string, instanceId: string | null, message: string): void {
    this.#add({ kind: 'traffic', name, instance_id: instanceId, message });
  }

  onView(before: View, view: View): void {
    if (this.#record === undefined) return;
    const events = [
      ...editsOf(before, view),
      ...movesOf(before, view),
      ...healthOf(before, view),
      ...demotionsOf(before, view),
    ];
    const { reason, message } = view.summary;
    if (reason !== before.summary.reason && reason !== 'Pending') events.push({ kind: 'reason', reason, message });
    const counts = events.length > 0 ? countsOf(view) : undefined;
    for (const event of events) this.#add({ name: view.name, counts, ...event });
  }

  #add(event: Event): void {
    this.#record?.({ at: timestampOf(this.#clock.wall()), name: null, instance_id: null, ...event });
  }
}

function editsOf(before: View, { choice, readAt, stored }: View): Event[] {
  const [old, next] = [before.readAt === undefined ? undefined : before.choice.declaration, choice.declaration];
  if (readAt === undefined || old === next || (old && next && sameDeclaration(old, next))) return [];
  const isFirstRead = before.readAt === undefined;
  if (isFirstRead && readHeading(stored?.labels ?? {}).hash === next?.hash) return [];
  const edited = isFirstRead && stored ? 'edited while no controller ran' : old ? 'edited' : 'declared';
  const message = next ? `${edited}, in ${choice.places.slice(0, 3).join(', ')}` : 'no valid declaration is left';
  const shown = (declaration: typeof old) => (declaration ? withoutSecrets(declaration.input) : null);
  return [{ kind: 'declaration', message, old: shown(old), new: shown(next) }];
}

function movesOf(before: View, { changes: [change] }: View): Event[] {
  if (change === undefined || change === before.changes[0]) return [];
  return (['join', 'leave'] as const).flatMap((kind) =>
    change[kind === 'join' ? 'added' : 'removed'].map(({ instance, address, why }) => ({
      kind,
      instance_id: instance,
      message: `${address}: ${why}`,
    })),
  );
}

function demotionsOf(before: View, { stored, plan }: View): Event[] {
  if (stored === before.stored || !stored || !before.stored) return [];
  const [was, planned] = [demotedOf(before.stored.nodes), demotedOf(plan?.desired?.nodes ?? [])];
  return stored.nodes.flatMap((node): Event[] => {
    const id = identityOf(node);
    if (was.has(id) === (node.demotion !== undefined)) return [];
    const why = node.demotion && (planned.get(id) ?? node.demotion).message;
    return [{ kind: why ? 'demote' : 'return', instance_id: id, message: why ?? 'takes requests again' }];
  });
}

/** The nodes' first passed probes make one event, or each start would fill the history with them. */
function healthOf(before: View, { plan }: View): Event[] {
  if (plan === undefined || plan.health === before.plan?.health) return [];
  const events: Event[] = [];
  let [firstPasses, unknown] = [0, 0];
  for (const [instanceId, state] of plan.health) {
    const [was, is] = [before.plan?.health.get(instanceId)?.health ?? 'unknown', state?.health ?? 'unknown'];
    if (is === 'unknown') unknown += 1;
    else if (was === 'unknown' && is === 'healthy') firstPasses += Number(before.plan?.health.has(instanceId) ?? false);
    else if (was !== is) {
      events.push({
        kind: 'health',
        instance_id: instanceId,
        message: state?.problem ? `${is}: ${state.problem}` : is,
      });
    }
  }
  if (firstPasses > 0 && unknown === 0) events.push({ kind: 'health', message: 'the health of every node is known' });
  return events;
}
