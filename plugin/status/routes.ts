/** The calls under /v1 that ask the controller, as one table that the server and the OpenAPI document are made from. */
import { z } from 'zod';
import { durationMs } from '../lib/duration.js';
import { configurationSchema, MAX_CONFIGURATION_BYTES } from '../model/configuration.js';
import type { Operations } from '../model/operations.js';
import { MAX_REPORT_BYTES, receiptSchema, reportSchema } from '../model/report.js';
import { explanationSchema, upstreamSchema } from '../model/status.js';
import { asOf } from './current.js';
import { heldEntrySchema, MAX_COPIES_BYTES } from './feed-format.js';
import { historyRoutes, withRecordedHealth, withRecordedTimes } from './history.js';
import { instanceIdOf } from './instances.js';
import { type Call, type Route, route } from './route.js';
import * as wire from './wire.js';

const nothing = z.strictObject({});
const order = z.strictObject({ reason: wire.reasonSchema.optional() });

export function statusOf({
  operations,
  history,
  refusals,
}: Pick<Call, 'operations' | 'history' | 'refusals'>): wire.StatusReply {
  const status = operations.status();
  return { ...status, problems: [...(refusals?.() ?? []), ...status.problems], history_error: history.error ?? null };
}

function instanceIn(call: Call, given: string): string {
  return instanceIdOf(given, call.operations.upstream(call.name).name, call);
}

async function outcome({ operations, name, from, by }: Call, command: Parameters<Operations['command']>[1]) {
  const { upstream_id: id } = operations.upstream(name);
  await operations.command(name, { ...command, from, by });
  const remains = operations.overviews().some((each) => each.upstream_id === id);
  return { upstream: remains ? operations.upstream(name) : null };
}

function commandAt(kind: string, summary: string) {
  return {
    id: kind,
    method: 'POST',
    path: `/v1/upstreams/{name}/${kind}`,
    summary,
    reply: wire.outcomeSchema,
  } as const;
}

function upstreamCommand(kind: 'freeze' | 'unfreeze' | 'approve', summary: string): Route {
  return route({
    ...commandAt(kind, summary),
    input: order,
    answer: (call, { reason }) => outcome(call, { kind, reason }),
  });
}

function instanceCommand(kind: 'eject' | 'drain' | 'restore', summary: string): Route {
  return route({
    ...commandAt(kind, summary),
    input: order.extend({ instance_id: wire.instanceSchema }),
    async answer(call, { instance_id: given, reason }) {
      const instanceId = instanceIn(call, given);
      return { ...(await outcome(call, { kind, instanceId, reason })), instance_id: instanceId };
    },
  });
}

export const routes: readonly Route[] = [
  route({
    id: 'getStatus',
    method: 'GET',
    path: '/v1/status',
    summary: "Returns the controller's own status.",
    input: nothing,
    reply: wire.statusSchema,
    answer: statusOf,
  }),
  route({
    id: 'getOverview',
    method: 'GET',
    path: '/v1/overview',
    summary: "Returns the controller's status and a summary of each upstream. It stays small for a large fleet.",
    input: nothing,
    reply: wire.overviewsSchema,
    answer: (call) => ({ controller: statusOf(call), upstreams: call.operations.overviews() }),
  }),
  route({
    id: 'listUpstreams',
    method: 'GET',
    path: '/v1/upstreams',
    summary: 'Returns every upstream, with its nodes.',
    input: nothing,
    reply: wire.upstreamsSchema,
    answer: (call) =>
      asOf(call, (mark) => ({
        upstreams: call.operations.upstreams().map(mark),
        controller_conditions: call.operations.status().conditions,
      })),
  }),
  route({
    id: 'getUpstream',
    method: 'GET',
    path: '/v1/upstreams/{name}',
    summary: 'Returns one upstream, with its nodes.',
    input: nothing,
    reply: upstreamSchema,
    answer: (call) => asOf(call, (mark) => mark(withRecordedHealth(call.operations.upstream(call.name), call))),
  }),
  route({
    id: 'explain',
    method: 'GET',
    path: '/v1/upstreams/{name}/explain',
    summary: 'Says why each instance does or does not serve.',
    input: z.strictObject({
      instance_id: wire.instanceSchema.optional(),
      cached: z.enum(['true', 'false']).optional().describe('With true, AWS is not asked.'),
    }),
    reply: explanationSchema,
    answer: (call, { instance_id: instance, cached }) =>
      asOf(call, async (mark) => {
        const id = instance && instanceIn(call, instance);
        const explanation = await call.operations.explain(call.name, id, { cached: cached === 'true' });
        return mark(withRecordedTimes(explanation, call));
      }),
  }),
  ...historyRoutes,
  route({
    id: 'scan',
    method: 'POST',
    path: '/v1/scan',
    key: 'read_key',
    summary: 'Reads the declarations now.',
    input: nothing,
    reply: wire.statusSchema,
    async answer(call) {
      await call.reloaded();
      await call.operations.scan();
      return statusOf(call);
    },
  }),
  route({
    id: 'report',
    method: 'POST',
    path: '/v1/reports',
    key: 'gateway_key',
    maxBodyBytes: MAX_REPORT_BYTES,
    summary: 'Takes the requests, errors and response times that a gateway has counted.',
    input: reportSchema,
    reply: receiptSchema,
    answer: ({ operations }, report) => operations.report(report),
  }),
  route({
    id: 'declare',
    method: 'POST',
    path: '/v1/declarations',
    key: 'gateway_key',
    maxBodyBytes: MAX_CONFIGURATION_BYTES,
    summary: "Takes the declarations on a standalone gateway's routes.",
    input: configurationSchema,
    reply: wire.declaredSchema,
    answer: ({ operations }, configuration) => ({ known: operations.declare(configuration) }),
  }),
  route({
    id: 'recover',
    method: 'POST',
    path: '/v1/copies',
    key: 'read_key',
    maxBodyBytes: MAX_COPIES_BYTES,
    summary: "Takes a gateway's copies of the upstreams, from which the controller rebuilds a lost store.",
    input: z.object({ upstreams: z.array(heldEntrySchema) }),
    reply: wire.recoveredSchema,
    async answer({ operations, feed }, { upstreams }) {
      const copies = feed.copiesIn(upstreams);
      await operations.recover(copies);
      return { verified: copies.length };
    },
  }),
  route({
    id: 'refreshAll',
    method: 'POST',
    path: '/v1/refresh',
    summary: 'Brings every upstream up to date now.',
    input: nothing,
    reply: wire.upstreamsSchema,
    answer: ({ operations }) => operations.refresh().then(() => ({ upstreams: operations.upstreams() })),
  }),
  route({
    id: 'refresh',
    method: 'POST',
    path: '/v1/upstreams/{name}/refresh',
    summary: 'Brings one upstream up to date now.',
    input: nothing,
    reply: upstreamSchema,
    answer: ({ operations, name }) => operations.refresh(name).then(() => operations.upstream(name)),
  }),
  upstreamCommand('freeze', 'Stops changes to an upstream.'),
  upstreamCommand('unfreeze', 'Resumes changes to an upstream.'),
  instanceCommand('eject', 'Takes an instance out at once.'),
  instanceCommand('drain', 'Takes an instance out when the floor allows. The reply does not wait for that.'),
  instanceCommand('restore', 'Lets an ejected, drained or retired instance back in.'),
  upstreamCommand('approve', 'Lets a deferred removal or deletion go ahead, or ends a hand-over.'),
  route({
    id: 'evacuate',
    method: 'POST',
    path: '/v1/evacuate',
    summary: 'Takes a zone out of every upstream, or lets it back in.',
    input: order
      .extend({
        zone: wire.zoneSchema,
        duration: wire.spanSchema.optional(),
        cancel: z.boolean().optional(),
      })
      .refine(({ cancel, duration }) => !(cancel && duration), 'give duration or cancel, not both'),
    reply: wire.evacuatedSchema,
    async answer({ operations, from, by }, { duration, ...rest }) {
      const warnings = await operations.evacuate({
        ...rest,
        from,
        by,
        durationMs: duration ? durationMs(duration) : undefined,
      });
      return { evacuations: operations.status().evacuations, warnings };
    },
  }),
];
