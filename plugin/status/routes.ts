/** Every call under /v1, as one table that both the server and the OpenAPI document are made from. */
import { z } from 'zod';
import { checkSchema, formatProblem } from '../lib/problems.js';
import type { Command, Operations } from '../model/operations.js';
import { controllerSchema, explanationSchema, upstreamSchema } from '../model/status.js';
import { instanceSchema, outcomeSchema, upstreamsSchema } from './wire.js';

export interface Route {
  readonly id: string;
  readonly method: 'GET' | 'POST';
  /** `{name}` stands for one segment. */
  readonly path: string;
  readonly summary: string;
  /** The query of a GET, or the JSON body of a POST. */
  readonly input: z.ZodType;
  readonly reply: z.ZodType;
  answer(operations: Operations, name: string, input: unknown): Promise<unknown>;
}

export class BadInput extends Error {
  override readonly name = 'BadInput';
}

interface Definition<Input, Reply> extends Omit<Route, 'answer'> {
  readonly input: z.ZodType<Input>;
  readonly reply: z.ZodType<Reply>;
  answer(operations: Operations, name: string, input: Input): NoInfer<Reply> | Promise<NoInfer<Reply>>;
}

function route<Input, Reply>(definition: Definition<Input, Reply>): Route {
  return {
    ...definition,
    async answer(operations, name, input) {
      const checked = checkSchema(definition.input, input);
      if (!checked.ok) throw new BadInput(checked.problems.map(formatProblem).join('; '));
      return definition.answer(operations, name, checked.value);
    },
  };
}

const nothing = z.strictObject({});

function command<Input>(
  kind: Command['kind'],
  summary: string,
  input: z.ZodType<Input>,
  commandOf: (input: Input) => Command,
): Route {
  return route({
    id: kind,
    method: 'POST',
    path: `/v1/upstreams/{name}/${kind}`,
    summary,
    input,
    reply: outcomeSchema,
    async answer(operations, name, given) {
      const { upstream_id: id } = operations.upstream(name);
      await operations.command(name, commandOf(given));
      return { upstream: operations.upstreams().find((upstream) => upstream.upstream_id === id) ?? null };
    },
  });
}

export const routes: readonly Route[] = [
  route({
    id: 'getStatus',
    method: 'GET',
    path: '/v1/status',
    summary: 'The controller: scans, watch, queue and drains',
    input: nothing,
    reply: controllerSchema,
    answer: (operations) => operations.status(),
  }),
  route({
    id: 'listUpstreams',
    method: 'GET',
    path: '/v1/upstreams',
    summary: 'Every upstream',
    input: nothing,
    reply: upstreamsSchema,
    answer: (operations) => ({ upstreams: operations.upstreams() }),
  }),
  route({
    id: 'getUpstream',
    method: 'GET',
    path: '/v1/upstreams/{name}',
    summary: 'One upstream',
    input: nothing,
    reply: upstreamSchema,
    answer: (operations, name) => operations.upstream(name),
  }),
  route({
    id: 'explain',
    method: 'GET',
    path: '/v1/upstreams/{name}/explain',
    summary: 'Why each instance, or one, is in or out',
    input: instanceSchema.partial(),
    reply: explanationSchema,
    answer: (operations, name, input) => operations.explain(name, input.instance_id),
  }),
  route({
    id: 'scan',
    method: 'POST',
    path: '/v1/scan',
    summary: 'Read the declarations now',
    input: nothing,
    reply: controllerSchema,
    answer: (operations) => operations.scan().then(() => operations.status()),
  }),
  route({
    id: 'refreshAll',
    method: 'POST',
    path: '/v1/refresh',
    summary: 'Scan, list and sync every upstream now',
    input: nothing,
    reply: upstreamsSchema,
    answer: (operations) => operations.refresh().then(() => ({ upstreams: operations.upstreams() })),
  }),
  route({
    id: 'refresh',
    method: 'POST',
    path: '/v1/upstreams/{name}/refresh',
    summary: 'Scan, list and sync one upstream now',
    input: nothing,
    reply: upstreamSchema,
    answer: (operations, name) => operations.refresh(name).then(() => operations.upstream(name)),
  }),
  command('freeze', 'Stop changing an upstream', nothing, () => ({ kind: 'freeze' })),
  command('unfreeze', 'Follow the fleet again', nothing, () => ({ kind: 'unfreeze' })),
  command('eject', 'Take one instance out, and keep it out', instanceSchema, (input) => ({
    kind: 'eject',
    instanceId: input.instance_id,
  })),
  command('restore', 'Let an ejected instance back in', instanceSchema, (input) => ({
    kind: 'restore',
    instanceId: input.instance_id,
  })),
  command('approve', 'Let a held removal or deletion go ahead', nothing, () => ({ kind: 'approve' })),
];
