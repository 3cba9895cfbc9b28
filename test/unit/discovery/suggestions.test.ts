import { expect, it } from 'vitest';
import { normalise } from '../../../plugin/declarations/declaration.js';
import { suggestionsFor } from '../../../plugin/discovery/suggestions.js';

const GROUP = 'aws:autoscaling:groupName';
const FLEET = [
  [{ app: 'orders', env: 'prod', [GROUP]: 'orders-prod-20260101abcdef' }, 'running'],
  [{ app: 'order', env: 'test', [GROUP]: 'orders-test' }, 'running'],
  [{ app: 'billing', env: 'staging', [GROUP]: 'billing' }, 'running'],
  [{ app: 'ordrs', env: 'prod' }, 'terminated'],
].map(([tags, state]) => ({ tags: new Map(Object.entries(tags)), state }));
const cloud = { describeInstances: async (_scope, [{ name }]) => FLEET.filter(({ tags }) => tags.has(name.slice(4))) };

it.each([
  [{ auto_scaling_group: 'biling' }, ['no running instance is in the group biling; the nearest group is "billing"']],
  [{ auto_scaling_group: 'orders-prod' }, [expect.stringContaining('"orders-prod-20260101abcdef"')]],
  [{ auto_scaling_group: 'ordres-prod-*' }, [expect.stringContaining('"orders-prod-20260101abcdef"')]],
  [
    { tags: { app: 'ordr', env: 'prod' } },
    ['no running instance with env=prod has app=ordr; the nearest value is "orders"'],
  ],
  [{ tags: { ap: 'orders', env: 'prod' } }, [expect.stringContaining('has a tag ap; did you mean "app"?')]],
  [
    { tags: { app: 'biling', env: 'stagin' } },
    [expect.stringContaining('"billing"'), expect.stringContaining('"staging"')],
  ],
  [{ filters: [{ name: 'tag:app', values: ['biling'] }] }, [expect.stringContaining('"billing"')]],
  [{ tags: { app: 'orders' } }, []],
  [{ filters: [{ name: 'vpc-id', values: ['vpc-1'] }] }, []],
])('for %j, the nearest real value is suggested', async (selector, expected) => {
  const [source] = normalise({ name: 'a', ...selector }, 'us-east-1').sources;
  expect(await suggestionsFor(cloud, source)).toEqual(expected);
});
