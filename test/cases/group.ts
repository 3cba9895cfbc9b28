/** An Auto Scaling group that serves `orders`, and what AWS does to its members. */
import { eventAbout } from '../../examples/sandbox/aws/events.js';
import { World } from './world.js';

export const QUEUE = { events: { queue_url: 'http://127.0.0.1:1/123456789012/events' } };
export const DRAIN = { drain: { hooks: [{ name: 'drain', drain_time: '10s' }] } };

export async function group(amount, config = {}, declaration = {}) {
  const world = new World({ refresh_interval: '30s', ...config });
  const ids = world.launchMany('i-', amount, { app: 'orders' }, { group: 'web' });
  const orders = { name: 'orders', auto_scaling_group: 'web', ready: { tcp: true }, ...declaration };
  world.declare(orders);
  await world.start(5000);
  const announce = (id, kind, hook) => {
    const time = new Date(world.clock.wall()).toISOString();
    const event = { ...eventAbout(world.aws.get(id), kind, hook), time };
    if (config.events) world.send(event);
    return event;
  };
  const hold = (id, hook, lifecycle, kind) => {
    world.aws.update(id, { lifecycle });
    world.hooks.add(`${hook}/${id}`);
    return announce(id, kind, hook);
  };
  return {
    world,
    ids,
    orders,
    announce,
    terminate: (id, lifecycle = 'Terminating:Wait') => hold(id, 'drain', lifecycle, 'terminate-action'),
    /** One that fails its probes. */
    launch(id, hook, tags = { app: 'orders' }) {
      world.launch(id, tags, { group: 'web' });
      world.booting.add(id);
      return hook ? hold(id, hook, 'Pending:Wait', 'launch-action') : announce(id, 'state');
    },
  };
}
