/** The OpenAPI document, made from the table of routes so that the two always agree. */
import type { OpenAPIHono, RouteConfig } from '@hono/zod-openapi';
import { z } from 'zod';
import { foundSchema, historySchema, seriesSchema, storySchema } from '../model/history.js';
import { receiptSchema } from '../model/report.js';
import { explanationSchema, upstreamSchema } from '../model/status.js';
import type { Route } from './route.js';
import { routes } from './routes.js';
import type { Env } from './view.js';
import * as wire from './wire.js';

export const OPENAPI_PATH = '/v1/openapi.json';

const NAMES = new Map<z.ZodType, string>([
  [wire.statusSchema, 'Controller'],
  [wire.overviewsSchema, 'Overview'],
  [upstreamSchema, 'Upstream'],
  [wire.upstreamsSchema, 'Upstreams'],
  [historySchema, 'History'],
  [seriesSchema, 'Series'],
  [foundSchema, 'Found'],
  [storySchema, 'Story'],
  [wire.outcomeSchema, 'Outcome'],
  [wire.evacuatedSchema, 'Evacuated'],
  [explanationSchema, 'Explanation'],
  [receiptSchema, 'Receipt'],
  [wire.declaredSchema, 'Declared'],
  [wire.recoveredSchema, 'Recovered'],
  [wire.failureSchema, 'Failure'],
]);

function json(description: string, schema: z.ZodType) {
  const id = NAMES.get(schema);
  return { description, content: { 'application/json': { schema: id ? schema.meta({ id }) : schema } } };
}

const failure = json('The call failed; `error` says how.', wire.failureSchema);
const byName = z.object({ name: z.string().describe('A name or an upstream id.') });
const byInstance = z.object({ instance: z.string().describe("An instance's id or its address.") });

function operation({ id, method, path, summary, input, reply }: Route): RouteConfig {
  const body = { ...json('The order, or the report.', input), required: !input.safeParse({}).success };
  const fields = method === 'GET' ? { query: input } : { body };
  const params = path.includes('{name}') ? byName : path.includes('{instance}') && byInstance;
  return {
    operationId: id,
    method: method === 'GET' ? 'get' : 'post',
    path,
    summary,
    request: { ...(params && { params }), ...(Object.keys(input.shape).length > 0 && fields) },
    responses: {
      200: json('Done.', reply),
      ...(method === 'GET' && { 304: { description: 'It still has the ETag of If-None-Match.' } }),
      default: failure,
    },
  };
}

function keyless(operationId: string, path: string, summary: string, statuses: Record<number, string>): RouteConfig {
  const content = { 'text/plain': { schema: z.string() } };
  const responses = Object.entries(statuses).map(([status, description]) => [status, { description, content }]);
  return { operationId, method: 'get', path, summary, security: [], responses: Object.fromEntries(responses) };
}

/** Call it once for an app. */
export function describeApi(app: OpenAPIHono<Env>): object {
  const responses = { 200: json('The document.', z.looseObject({})), default: failure };
  const operations: RouteConfig[] = [
    ...routes.map(operation),
    { operationId: 'getOpenApi', method: 'get', path: OPENAPI_PATH, summary: 'This document', responses },
    keyless('getHealth', '/healthz', 'Liveness', { 200: 'The process answers, whatever the state of AWS.' }),
    keyless('getReadiness', '/readyz', 'Readiness', { 200: 'Ready.', 503: 'Not ready yet.' }),
    keyless('getMetrics', '/metrics', 'Prometheus metrics', { 200: 'The text exposition format.' }),
  ];
  for (const each of operations) app.openAPIRegistry.registerPath(each);
  app.openAPIRegistry.registerComponent('securitySchemes', 'key', { type: 'apiKey', in: 'header', name: 'X-API-KEY' });
  const info = { title: 'apisix-ec2 status API', version: '1' };
  return app.getOpenAPI31Document({ openapi: '3.1.0', info, security: [{ key: [] }] });
}
