/** The OpenAPI document, made from the table of routes so that the two cannot part. */

import { z } from 'zod';
import { controllerSchema, explanationSchema, upstreamSchema } from '../model/status.js';
import { type Route, routes } from './routes.js';
import * as wire from './wire.js';

export const OPENAPI_PATH = '/v1/openapi.json';

const REPLIES = new Map<z.ZodType, string>([
  [controllerSchema, 'Controller'],
  [upstreamSchema, 'Upstream'],
  [wire.upstreamsSchema, 'Upstreams'],
  [wire.outcomeSchema, 'Outcome'],
  [explanationSchema, 'Explanation'],
  [wire.failureSchema, 'Failure'],
]);

/** As input, an object allows further fields, which a later version may add. */
function jsonSchema(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io: 'input' });
  return rest;
}

function json(description: string, schema: object): object {
  return { description, content: { 'application/json': { schema } } };
}

function reply(description: string, schema: z.ZodType): object {
  return json(description, { $ref: `#/components/schemas/${REPLIES.get(schema)}` });
}

const failure = reply('The call failed; `error` says how.', wire.failureSchema);

function operation(route: Route): object {
  const input = jsonSchema(route.input);
  const fields = Object.entries(input.properties ?? {});
  const name = { name: 'name', in: 'path', required: true, description: 'A name or an upstream id.' };
  return {
    operationId: route.id,
    summary: route.summary,
    parameters: [
      ...(route.path.includes('{name}') ? [{ ...name, schema: { type: 'string' } }] : []),
      ...(route.method === 'GET' ? fields.map(([field, schema]) => ({ name: field, in: 'query', schema })) : []),
    ],
    ...(route.method === 'POST' && fields.length > 0
      ? { requestBody: { required: true, ...json('The instance.', input) } }
      : {}),
    responses: { 200: reply('Done.', route.reply), default: failure },
  };
}

function keyless(operationId: string, summary: string, statuses: Record<number, string>): object {
  const responses = Object.entries(statuses).map(([status, description]) => [
    status,
    { description, content: { 'text/plain': { schema: { type: 'string' } } } },
  ]);
  return { get: { operationId, summary, security: [], responses: Object.fromEntries(responses) } };
}

export function openApiDocument(): object {
  const responses = { 200: json('The document.', { type: 'object' }), default: failure };
  return {
    openapi: '3.1.0',
    info: { title: 'apisix-ec2 status API', version: '1' },
    security: [{ key: [] }],
    paths: {
      ...Object.fromEntries(routes.map((route) => [route.path, { [route.method.toLowerCase()]: operation(route) }])),
      [OPENAPI_PATH]: { get: { operationId: 'getOpenApi', summary: 'This document', responses } },
      '/healthz': keyless('getHealth', 'Liveness', { 200: 'The process answers, whatever the state of AWS.' }),
      '/readyz': keyless('getReadiness', 'Readiness', { 200: 'Ready.', 503: 'Not ready yet.' }),
      '/metrics': keyless('getMetrics', 'Prometheus metrics', { 200: 'The text exposition format.' }),
    },
    components: {
      securitySchemes: { key: { type: 'apiKey', in: 'header', name: 'X-API-KEY' } },
      schemas: Object.fromEntries([...REPLIES].map(([schema, name]) => [name, jsonSchema(schema)])),
    },
  };
}
