/** One planner stands behind `plan` and `run`: a preview equals what a fresh controller then does. */
import type { Preview } from '../../plugin/model/status.js';
import { editsOf } from './edits.js';
import { sameFields } from './oracle/model.js';
import { plan } from './trial.js';
import { upsetsOf } from './upsets.js';
import type { Upset } from './world/faults.js';
import { isOurs, nodesOf, type Stored } from './world/gateway.js';
import { Replica } from './world/replica.js';
import { Violation, type World } from './world/world.js';

/** A preview does not read the queue, so none of these leaves news there that EC2 does not show. */
const CHANGES: readonly Upset[] = [
  ...(['edit-port', 'edit-selector', 'deploy', 'edit-shares', 'edit-floor', 'edit-fields', 'edit-invalid'] as const),
  ...(['edit-credentials', 'declare', 'declare-twice', 'undeclare', 'reference', 'outside-edit'] as const),
  ...(['outside-delete', 'outside-takeover', 'launch', 'launch-broken', 'terminate', 'terminate-fleet'] as const),
];
/** Until every `min_age` of seconds is reached. */
const BOOT_MS = 13_000;
const SETTLE_MS = 8000;
const DELETION_MS = 75_000;

export const PREVIEW = plan('a preview equals what a fresh controller then does', 20, async (_trial, world) => {
  const { random, gateway, fleet } = world;
  const names = ['trial', 'web', 'spare'];
  const actions = { ...upsetsOf(world, names), ...editsOf(world, names) };
  world.kill();
  const hasOldNews = world.queue.hasExit;
  for (let count = random.int(1, 5); count > 0; count--) actions[random.pick(CHANGES)]?.();
  await world.run(world.now + BOOT_MS);
  await world.settle();
  const isWaiting = (): boolean => [...fleet.machines.values()].some(({ hook }) => hook);
  await world.run(world.now + 60_000, () => !isWaiting());
  const mayChange = hasOldNews || isWaiting();

  let previews: readonly Preview[] | undefined;
  const asked = new Replica(world).preview().then((answer) => {
    previews = answer;
  });
  if (!(await world.run(world.now + 30_000, () => previews !== undefined))) throw new Violation('preview', 'it hangs');
  await asked;
  const before = new Map(gateway.list('upstreams').map((stored) => [stored.id, stored]));
  world.start();
  await world.run(world.now + SETTLE_MS);
  if (mayChange) return;

  const said = new Map(previews?.map((preview) => [preview.upstream_id, preview]));
  const ids = new Set([...said.keys(), ...before.keys(), ...gateway.list('upstreams').map(({ id }) => id)]);
  const isUndeclared = (id: string): boolean =>
    world.authors.claimsOn(id).length === 0 && isOurs(before.get(id)?.value);
  for (const id of ids) if (!isUndeclared(id)) compare(world, id, said.get(id), before.get(id));
  const undeclared = [...ids].filter(isUndeclared);
  if (undeclared.length > 0) await world.run(world.now + DELETION_MS);
  for (const id of undeclared) compare(world, id, said.get(id), before.get(id));
});

function compare({ gateway }: World, id: string, preview: Preview | undefined, before: Stored | undefined): void {
  const after = gateway.get('upstreams', id);
  const action = actionOf(before, after);
  const said: string[] = [preview?.action ?? 'none'];
  const done = [action];
  if (action === 'create' || action === 'update') {
    const only = (these: Stored | undefined, those: Stored | undefined): string[] =>
      namesOf(these).filter((name) => !namesOf(those).includes(name));
    const named = (changes: Preview['added'] = []): string[] => changes.map(({ instance }) => instance).sort();
    said.push(`+${named(preview?.added)}`, `-${named(preview?.removed)}`);
    done.push(`+${only(after, before)}`, `-${only(before, after)}`);
  }
  if (action === 'update' && before && after && !sameFields(before.value, after.value)) {
    said.push(preview?.fields.length ? 'fields' : 'no fields');
    done.push('fields');
  }
  if (said.join() !== done.join()) throw new Violation('preview', `of ${id} it says "${said}", and run does "${done}"`);
}

function actionOf(before: Stored | undefined, after: Stored | undefined): string {
  if (after === before) return 'none';
  if (after === undefined) return 'delete';
  if (before === undefined) return 'create';
  return isOurs(after.value) ? 'update' : 'release';
}

function namesOf(stored: Stored | undefined): string[] {
  const names = nodesOf(stored?.value).map(({ host, port, metadata }) => metadata?.instance_id ?? `${host}:${port}`);
  return [...new Set(names)].sort();
}
