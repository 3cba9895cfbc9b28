/** The routes that read the history: its pages, the search, an instance's story and an upstream's charts. */
import { z } from 'zod';
import { parseAddress } from '../lib/address.js';
import { durationMs } from '../lib/duration.js';
import {
  EVENT_KINDS,
  foundSchema,
  type HistoryPage,
  historySchema,
  seriesSchema,
  storySchema,
} from '../model/history.js';
import { CommandError } from '../model/operations.js';
import type { Explanation, UpstreamStatus } from '../model/status.js';
import { idsAt, instanceIdOf } from './instances.js';
import { type Call, type Route, route } from './route.js';
import { search, storyOf } from './search.js';
import { seriesOf } from './series.js';
import * as wire from './wire.js';

const MAX_RANGE_MS = 30 * 86_400_000;

const textSchema = z.string().trim().max(300, 'expected 300 characters at most');

const historyQuery = z.strictObject({
  instance_id: wire.instanceSchema.optional(),
  address: z
    .string()
    .refine((text) => parseAddress(text) !== undefined, 'expected an address such as 10.0.3.7 or 10.0.3.7:8080')
    .optional()
    .describe('Only events of the instances that have or had this address.'),
  kind: z
    .string()
    .transform((text) => text.split(',').map((kind) => kind.trim()))
    .refine(
      (kinds) => kinds.every((kind) => EVENT_KINDS.some((known) => known === kind)),
      `expected one or more of ${EVENT_KINDS.join(', ')}, with commas between them`,
    )
    .optional(),
  q: textSchema.optional().describe('Only events that contain this text, in any case.'),
  since: wire.timeSchema.optional(),
  until: wire.timeSchema.optional(),
  before: z.coerce.number('expected the next of an earlier reply').int().positive().optional(),
  limit: wire.limitSchema.default(1000),
});

/** The history of a name outlives its upstream, so a name is unknown only if it has neither. */
function nameOf(given: string, { operations, history }: Call): string {
  const names = history.names();
  try {
    return names.includes(given) ? given : operations.upstream(given).name;
  } catch (error) {
    const name = given.replace(/^ec2-/, '');
    if (error instanceof CommandError && names.includes(name)) return name;
    throw error;
  }
}

async function pageOf(
  call: Call,
  given: string | undefined,
  query: z.output<typeof historyQuery>,
): Promise<HistoryPage> {
  await call.history.settled();
  const { instance_id: instance, kind: kinds, q: text, before, limit } = query;
  const name = given === undefined ? undefined : nameOf(given, call);
  const address = parseAddress(query.address ?? '');
  const there = address && idsAt(address, name, call).flat();
  const asked = instance && [instanceIdOf(instance, name, call)].filter((id) => there?.includes(id) ?? true);
  const ids = asked || there;
  const [since, until] = [query.since, query.until].map((time) => (time === undefined ? time : Date.parse(time)));
  const filters = { name, instanceIds: ids && new Set(ids), kinds, text, since, until, before };
  const found = call.history.read({ ...filters, limit: limit + 1 });
  const events = found.slice(-limit);
  return { events, next: found.length > limit ? (events[0]?.id ?? null) : null };
}

/** The controller knows only what it has seen itself, and the history knows what came before a restart. */
export function withRecordedTimes(explanation: Explanation, { history }: Call): Explanation {
  const instances = explanation.instances.map((verdict) => {
    const event = history.latest(explanation.name, verdict.instance_id);
    const isSame = verdict.included ? event?.kind === 'join' : event?.reason === verdict.reason;
    return event && isSame ? { ...verdict, since: event.at } : verdict;
  });
  return { ...explanation, instances };
}

/** The same for the nodes' health. A node with no recorded change of health has been healthy since it joined. */
export function withRecordedHealth(upstream: UpstreamStatus, { history }: Call): UpstreamStatus {
  const nodes = upstream.nodes.map((node) => {
    if (node.health === 'unknown') return node;
    const id = node.instance_id ?? `${node.host}:${node.port}`;
    const [place, change] = [history.latest(upstream.name, id), history.latest(upstream.name, `health ${id}`)];
    const join = place?.kind === 'join' ? place : undefined;
    const event = change && change.at >= (join?.at ?? '') ? change : join;
    const health = event === change ? change?.message.split(':')[0] : 'healthy';
    return event && health === node.health ? { ...node, health_since: event.at } : node;
  });
  return { ...upstream, nodes };
}

export const historyRoutes: readonly Route[] = [
  route({
    id: 'getHistory',
    method: 'GET',
    path: '/v1/history',
    summary: 'Returns the latest events that match the filters.',
    input: historyQuery.extend({ name: z.string().min(1).optional() }),
    reply: historySchema,
    answer: (call, query) => pageOf(call, query.name, query),
  }),
  route({
    id: 'getUpstreamHistory',
    method: 'GET',
    path: '/v1/upstreams/{name}/history',
    summary: 'Returns the latest events of one upstream that match the filters.',
    input: historyQuery,
    reply: historySchema,
    answer: (call, query) => pageOf(call, call.name, query),
  }),
  route({
    id: 'getSeries',
    method: 'GET',
    path: '/v1/upstreams/{name}/series',
    summary: "Returns an upstream's node counts, traffic, suspects and deploys over time.",
    input: z.strictObject({
      range: wire.spanSchema
        .refine((text) => !(durationMs(text) < 60_000 || durationMs(text) > MAX_RANGE_MS), 'must be from 1m to 720h')
        .default('1h'),
      until: wire.timeSchema.optional(),
    }),
    reply: seriesSchema,
    async answer(call, { range, until }) {
      await call.history.settled();
      const to = Math.min(call.history.now(), until === undefined ? Infinity : Date.parse(until));
      return seriesOf(call, nameOf(call.name, call), to - durationMs(range), to);
    },
  }),
  route({
    id: 'search',
    method: 'GET',
    path: '/v1/search',
    summary: 'Finds upstreams, zones and instances by part of a name, id or address, including those that have gone.',
    input: z.strictObject({ q: textSchema.default(''), limit: wire.limitSchema.max(1000).default(50) }),
    reply: foundSchema,
    async answer(call, { q, limit }) {
      await call.history.settled();
      return search(call, q, limit);
    },
  }),
  route({
    id: 'getInstance',
    method: 'GET',
    path: '/v1/instances/{instance}',
    summary: "Returns an instance's story from its launch on, by its id or address.",
    input: z.strictObject({}),
    reply: storySchema,
    async answer(call) {
      await call.history.settled();
      return storyOf(call, instanceIdOf(call.name, undefined, call));
    },
  }),
];
