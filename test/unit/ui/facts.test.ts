import { describe, expect, it } from 'vitest';
import { adviceFor } from '../../../plugin/ui/facts/advice.js';
import { conditionOf } from '../../../plugin/ui/facts/condition.js';
import { rowsOf } from '../../../plugin/ui/facts/instances.js';
import { timelineOf } from '../../../plugin/ui/facts/timeline.js';
import { percent, sentence } from '../../../plugin/ui/facts/words.js';
import { event, node, upstream } from '../status/fixtures.js';

const counts = (stored, healthy, unhealthy) => ({ desired: stored, stored, healthy, unhealthy });
const healthy = (fields = {}, name = 'orders') => upstream(name, { counts: counts(2, 2, 0), ...fields });

describe('an upstream', () => {
  it.each([
    ['good', 'Healthy', {}],
    ['plain', 'In sync', { counts: counts(2, 0, 0) }],
    ['plain', 'In sync', { counts: counts(2, 1, 0) }],
    ['warn', 'Degraded', { counts: counts(2, 1, 1) }],
    ['bad', 'Down', { counts: counts(2, 0, 2) }],
    ['bad', 'Down', { counts: counts(2, 0, 2), reason: 'Frozen' }],
    ['bad', 'Unhealthy', { counts: counts(2, 1, 1), reason: 'Unhealthy' }],
    ['bad', 'No nodes', { counts: counts(0, 0, 0), reason: 'NotReady' }],
    ['warn', 'Gateway error', { counts: counts(0, 0, 0), reason: 'GatewayError', read_at: null }],
    ['warn', 'Stale', { fresh: false }],
    ['busy', 'Syncing', { synced: false }],
    ['busy', 'Handing over', { reason: 'HandingOver' }],
    ['warn', 'Under its floor', { floor: 3 }],
    ['warn', 'Something new', { reason: 'SomethingNew' }],
  ])('is %s, and called %s, with %j', (tone, label, fields) => {
    expect(conditionOf(healthy(fields), { gateway_error: null })).toMatchObject({ tone, label });
  });

  it('is not green while the gateway cannot be read', () => {
    expect(conditionOf(healthy(), { gateway_error: 'timeout' }).tone).toBe('warn');
  });
});

describe('the traffic', () => {
  const sick = { health: 'unhealthy' };
  const standby = { priority: -1 };
  it.each([
    ['follows the weights', [{ weight: 3 }, { weight: 1 }], [0.75, 0.25]],
    ['passes a sick node by', [sick, {}, {}], [0, 0.5, 0.5]],
    ['leaves a lower priority idle', [{}, standby], [1, 0]],
    ['falls to a lower priority when the higher is sick', [sick, standby], [0, 1]],
    ['goes to sick nodes when there is no other', [sick, sick], [0.5, 0.5]],
  ])('%s', (_what, nodes, parts) => {
    const rows = rowsOf(
      nodes.map((fields, index) => node(index + 1, fields)),
      [],
    );
    expect(rows.toSorted((a, b) => a.id.localeCompare(b.id)).map(({ part }) => part)).toEqual(parts);
  });
});

it('an instance has one row, which tells what the gateway holds from what is wanted', () => {
  const says = (instance_id, included, reason) => ({ instance_id, included, reason, source: 0, address: null });
  const verdicts = [
    ...[says('i-01', true, 'Admitted'), says('i-01', false, 'Overlap'), says('i-02', false, 'Ejected')],
    ...[says('i-03', true, 'Admitted'), says('i-04', false, 'NotRunning'), says('i-05', false, 'NotReady')],
  ];
  const rows = rowsOf([node(1), node(2), node(9, { instance_id: null, host: '::1' })], verdicts);
  expect(rows.map(({ id, state }) => `${id} ${state}`)).toEqual([
    ...['i-05 Out', 'i-03 Joining', 'i-02 Leaving', '[::1]:8080 In', 'i-01 In', 'i-04 Out'],
  ]);
});

it('the lines run forward in time and end at the present, also after the clock was set back', () => {
  const at = (seconds) => new Date(seconds * 1000).toISOString();
  const events = [
    event({ at: at(20), counts: counts(1, 1, 0) }),
    event({ at: at(20), counts: counts(2, 2, 0) }),
    event({ at: at(10), kind: 'declaration' }),
    event({ at: at(11), kind: 'reason', reason: 'HandingOver', counts: counts(3, 2, 1) }),
    event({ at: at(99), kind: 'command' }),
  ];
  const { lines, marks } = timelineOf(events, counts(4, 4, 0), 30_000);
  expect(lines).toEqual([
    [11, 20, 30],
    [3, 2, 4],
    [2, 2, 4],
    [1, 0, 0],
  ]);
  expect(marks.map(({ kind, seconds }) => `${kind} ${seconds}`)).toEqual(['Edit 10', 'Deploy 11', 'Command 30']);
});

describe('the advice', () => {
  const commands = (...args) => adviceFor(...args).map(({ command }) => command);

  it('is to eject a sick node only while another is healthy', () => {
    expect(commands(healthy({ counts: counts(2, 1, 1) }), 'i-01')).toEqual(['apisix-ec2 eject orders i-01']);
    expect(commands(healthy({ counts: counts(2, 0, 2) }), 'i-01')).toEqual(['apisix-ec2 explain orders']);
  });

  it('can be pasted into a shell whatever the name', () => {
    expect(commands(healthy({}, '-x'))).toEqual(['apisix-ec2 explain -- -x']);
    expect(commands(healthy({}, "a'; b"))).toEqual([`apisix-ec2 explain 'a'\\''; b'`]);
  });
});

it('words keep the case of names, and a small part is not rounded to nothing', () => {
  expect(['is running', 'i-0a left', 'app=orders matches nothing.'].map(sentence)).toEqual([
    ...['Is running.', 'i-0a left.', 'app=orders matches nothing.'],
  ]);
  expect([0.0001, 1 / 3, 1].map(percent)).toEqual(['0.01%', '33.3%', '100%']);
});
