import { expect, it } from 'vitest';
import { reuse } from '../../../plugin/adapters/aws/reuse.js';

const addresses = { private: '127.0.0.2', public: '127.0.0.3', ipv6: undefined };
const tags = (pairs) => new Map(Object.entries(pairs));

function instance(changes = {}) {
  const fields = { id: 'i-1', state: 'running', account: '123456789012', zone: 'us-east-1a', launchedAt: 1000 };
  return { ...fields, tags: tags({ app: 'orders', env: '' }), interfaces: [{ ...addresses }], ...changes };
}

it('an instance that is listed again unchanged is the same object, whatever the order of its tags', () => {
  const first = reuse(instance());

  expect(reuse(instance({ tags: tags({ env: '', app: 'orders' }) }))).toBe(first);
});

it.for([
  ['id', { id: 'i-2' }],
  ['state', { state: 'stopping' }],
  ['account', { account: '111122223333' }],
  ['zone', { zone: undefined }],
  ['launch time', { launchedAt: 2000 }],
  ['tag value', { tags: tags({ app: 'cart', env: '' }) }],
  ['tag key', { tags: tags({ app: 'orders', team: '' }) }],
  ['number of tags', { tags: tags({ app: 'orders' }) }],
  ['private address', { interfaces: [{ ...addresses, private: '127.0.0.4' }] }],
  ['public address', { interfaces: [{ ...addresses, public: undefined }] }],
  ['IPv6 address', { interfaces: [{ ...addresses, ipv6: '::1' }] }],
  ['first interface', { interfaces: [undefined] }],
  ['number of interfaces', { interfaces: [addresses, addresses] }],
])('a change of %s, either way, gives the new instance', ([, changes]) => {
  reuse(instance());
  const [changed, restored] = [instance(changes), instance()];

  expect(reuse(changed)).toBe(changed);
  expect(reuse(restored)).toEqual(restored);
});
