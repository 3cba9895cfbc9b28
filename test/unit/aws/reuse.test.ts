import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readInstances } from '../../../plugin/adapters/aws/ec2.js';

const element = (name, content) => (content === undefined ? '' : `<${name}>${content}</${name}>`);
const USUAL = {
  ...{ state: 'running', account: '123456789012', zone: 'us-east-1a', time: '2026-01-01T00:00:00.000Z' },
  ...{ address: '127.0.0.2', device: 1, tags: Object.entries({ app: 'orders', env: 'production' }) },
};

async function list(changes = {}) {
  const { state, account, zone, time, address, device, tags } = { ...USUAL, ...changes };
  const pairs = tags.map(([key, value]) => element('item', element('key', key) + element('value', value)));
  const card = element('privateIpAddress', address) + element('attachment', element('deviceIndex', device));
  const fields = [
    element('instanceId', 'i-1') + element('instanceState', element('name', state)) + element('launchTime', time),
    element('placement', element('availabilityZone', zone)) + element('tagSet', pairs.join('')),
    element('networkInterfaceSet', element('item', card)),
  ];
  const reservation = element('instancesSet', element('item', fields.join(''))) + element('ownerId', account);
  const xml = element('DescribeInstancesResponse', element('reservationSet', element('item', reservation)));
  return (await readInstances([Buffer.from(xml)])).items.get('i-1');
}

it('an instance that is listed again unchanged is the same object, whatever the order of its tags', async () => {
  const first = await list();

  expect(await list({ tags: USUAL.tags.toReversed() })).toBe(first);
});

it.for([
  ['state', { state: 'stopping' }],
  ['account', { account: '111122223333' }],
  ['zone', { zone: undefined }],
  ['launch time', { time: '2026-01-01T00:00:01.000Z' }],
  ['address', { address: '127.0.0.3' }],
  ['device', { device: 2 }],
  ['number of tags', { tags: USUAL.tags.slice(1) }],
  ['which tag has which value', { tags: Object.entries({ app: 'production', env: 'orders' }) }],
  ['which is the key and which the value', { tags: Object.entries({ orders: 'app', env: 'production' }) }],
])('a change of %s is seen, either way', async ([, changes]) => {
  const first = await list();

  expect(await list(changes)).not.toEqual(first);
  expect(await list()).toEqual(first);
});

it('a listing gives its own tags, however like those of the last one they are', async () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b', 'q'), minLength: 1, maxLength: 9 });
  const property = fc.asyncProperty(fc.array(fc.dictionary(text, text, { maxKeys: 2 })), async (listings) => {
    for (const tags of listings) {
      expect((await list({ tags: Object.entries(tags) })).tags).toEqual(new Map(Object.entries(tags)));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
