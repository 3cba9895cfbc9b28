import { describe, expect, it } from 'vitest';
import { withoutRepeats } from '../../../plugin/ui/facts/events.js';
import { nodesGraph, trafficGraphs, valueAt } from '../../../plugin/ui/facts/graphs.js';
import { groupsOf, nameOf } from '../../../plugin/ui/facts/groups.js';
import { rowsOf } from '../../../plugin/ui/facts/instances.js';
import { labelOf, latency, percent, sentence, shown } from '../../../plugin/ui/facts/words.js';
import { event, node, source, upstream } from '../status/fixtures.js';

const at = (seconds) => new Date(seconds * 1000).toISOString();
const counts = (stored, healthy, unhealthy) => ({ desired: stored, stored, healthy, unhealthy, demoted: 0 });
const read = ({ times, lines }, seconds) =>
  Object.fromEntries(lines.map(({ label, values }) => [label, valueAt(times, values, seconds * 1000)]));

it.each([
  ['follows the weights', [{ weight: 3 }, { weight: 1 }], [0.75, 0.25]],
  ['leaves a lower priority idle', [{}, { priority: -1 }], [1, 0]],
  ['is nothing where all weights are zero', [{ weight: 0 }], [0]],
])("a node's part by weight %s", (_what, nodes, parts) => {
  const rows = rowsOf(
    nodes.map((fields, index) => node(index + 1, fields)),
    [],
  );
  expect(rows.map(({ part }) => part)).toEqual(parts);
});

it('an instance has one row, which tells what the gateway holds from what is wanted', () => {
  const says = (instance_id, included, reason) => ({ instance_id, included, reason, source: 0, address: null });
  const verdicts = [
    ...[says('i-01', true, 'Admitted'), says('i-01', false, 'Overlap'), says('i-02', false, 'Ejected')],
    ...[says('i-03', true, 'Admitted'), says('i-04', false, 'NotRunning'), says('i-05', false, 'NotReady')],
  ];
  const nodes = [node(1), node(2), node(6, { demoted: {} }), node(9, { instance_id: null, host: '::1' })];
  expect(rowsOf(nodes, verdicts).map(({ id, state }) => `${id} ${state}`)).toEqual([
    ...['i-06 Demoted', 'i-05 Out', 'i-02 Still serving', 'i-03 Joining'],
    ...['[::1]:8080 Serving', 'i-01 Serving', 'i-04 Out'],
  ]);
});

it('sources go by their names and keep their order, and zones sort naturally', () => {
  const sources = [source({ name: 'stable' }), source({ selector: 'aws:autoscaling:groupName=next' })];
  const nodes = [node(1, { availability_zone: 'az10' }), node(2, { availability_zone: 'az2', source: 2 })];
  expect(nameOf({ sources }, 'source', '0')).toBe('an earlier source');
  const groups = groupsOf(upstream('orders', { sources, nodes }), rowsOf(nodes, []));
  expect(groups.map(({ name, rows }) => `${name} ${rows.length}`)).toEqual([
    ...['stable 1', 'group next 0', 'an earlier source 1', 'az2 1', 'az10 1'],
  ]);
});

it('a reason or a suspect is left out only where a condition of that moment and upstream says the same', () => {
  const suspect = (id) => ({ kind: 'traffic', suspect: { kind: 'zone', id } });
  const events = [
    { id: 1, kind: 'reason', reason: 'Frozen' },
    { id: 2, kind: 'reason', reason: 'Frozen', name: 'billing' },
    { id: 3, ...suspect('az1') },
    { id: 4, ...suspect('az10') },
    { id: 5, kind: 'condition', reason: 'Frozen' },
    { id: 6, kind: 'condition', reason: 'Degraded', message: 'zone az1 fails 50% of its requests' },
    { id: 7, ...suspect('az1'), ended: true },
    { id: 8, kind: 'reason', reason: 'Frozen', at: at(60) },
  ].map((fields) => event({ at: at(0), ...fields }));
  expect(withoutRepeats(events).map(({ id }) => id)).toEqual([2, 4, 5, 6, 7, 8]);
});

describe('a chart', () => {
  const period = { from: at(0), to: at(35), step_ms: 10_000 };

  it('gives the state that held at a time, and none before the first or during a downtime', () => {
    const states = [
      { at: at(5), counts: counts(3, 3, 0) },
      { at: at(20), counts: null },
      { at: at(30), counts: counts(3, 1, 1) },
    ];
    const graph = nodesGraph({ ...period, states });
    expect([4, 19.9, 29, 35].map((seconds) => read(graph, seconds).Healthy)).toEqual([null, 3, null, 1]);
    expect(read(graph, 35)).toEqual({ Healthy: 1, 'Not probed': 1, Unhealthy: 1 });
  });

  it('keeps the last measured step until the next has a value, but no longer', () => {
    const requestsAtEnd = (values) => {
      const figures = { requests_per_second: values, error_ratio: values, p50_ms: values, p99_ms: values };
      const series = { ...period, suspects: [], traffic: [{ kind: 'upstream', id: 'orders', ...figures }] };
      return read(trafficGraphs(series, upstream('orders'), 'upstream')[0], 35).All;
    };
    expect(requestsAtEnd([1, 2, 3, null])).toBe(3);
    expect(requestsAtEnd([1, 2, null, null])).toBe(null);
  });
});

it('words keep the case of names, a small part is not rounded to nothing, and unknown is not zero', () => {
  expect(['is running', 'i-0a left', 'app=orders matches nothing.'].map(sentence)).toEqual([
    ...['Is running.', 'i-0a left.', 'app=orders matches nothing.'],
  ]);
  expect([0.0001, 1 / 3, 1].map(percent)).toEqual(['0.01%', '33.3%', '100%']);
  expect([null, 0, 1234].map((ms) => shown(ms, latency))).toEqual(['–', '0 ms', '1.23 s']);
  expect(labelOf('NoMatchingInstances')).toBe('No matching instances');
});
