/** Judges the end of a launch hook, from the world alone. */
import { historySince, type Machine } from '../world/fleet.js';
import { idsOf } from '../world/gateway.js';
import type { World } from '../world/world.js';
import { isWanted } from './selection.js';

/** Time enough for a listing and a few probes. */
const NOTICE_MS = 20_000;

export function judgeLaunch(world: World, instanceId: string, result: 'CONTINUE' | 'ABANDON'): void {
  const { now, fleet, authors, gateway, settings } = world;
  const machine = fleet.machines.get(instanceId) as Machine;
  const { hook } = machine;
  if (hook === undefined) return;
  const fail = (why: string): void => world.violate('launch', `${instanceId} gets ${result}, though ${why}`);
  const pasts = historySince(machine, hook.since);
  // The upstreams whose one declaration has wanted it, and probed, since before it came.
  const probing = [...authors.claims.values()].flatMap(({ name }) => {
    const [{ spec, at }, ...others] = authors.declaredSince(name, hook.since - NOTICE_MS);
    const isSteady = others.length === 0 && at < hook.since - NOTICE_MS;
    const probes = spec && (spec.ready === 'probe' || spec.health) && pasts.every((past) => isWanted(spec, past));
    const stored = gateway.get('upstreams', `ec2-${name}`);
    return isSteady && probes && stored && !stored.unexpected ? [stored.value] : [];
  });

  if (result === 'CONTINUE') {
    if (probing.length > 0 && machine.history.every(({ works }) => !works)) fail('it has never worked');
  } else if (now < hook.since + settings.launchHooks[0].timeoutMs) {
    fail('its time is not up');
  } else if (historySince(machine, now - NOTICE_MS).every(({ works }) => works)) {
    // If nothing serves, being cut off cannot be told from a bad image.
    const isServed = (ids: string[]): boolean =>
      ids.some((id) => id !== instanceId && fleet.machines.get(id)?.current.works);
    const isCutOff = world.cutOffSince <= now - NOTICE_MS && probing.some((document) => isServed(idsOf(document)));
    if (machine.misreportedAt < hook.since) fail('it works');
    else if (isCutOff) fail('it works, and we are the ones cut off');
  }
}
