/**
 * The one schema of a declaration: the source of the TypeScript types, the published JSON Schema and the Lua
 * plugin's schema. It has no defaults, since older gateways would store them, and no refinements, since JSON
 * Schema would lose them. Defaults are in declaration.ts, and rules that span fields in rules.ts.
 */
import { z } from 'zod';
import { durationSchema } from '../lib/duration.js';

function identifier(maxLength: number): z.ZodString {
  const expected = `expected 1 to ${maxLength} letters, digits, dots, dashes or underscores`;
  return z.string().regex(new RegExp(`^[a-zA-Z0-9._-]{1,${maxLength}}$`), expected);
}

export const identifierSchema = identifier(64);
export const regionSchema = z
  .string()
  .regex(/^[a-z]{2,4}(-[a-z]{1,20}){1,3}-[0-9]{1,2}$/, 'expected a region such as us-east-1');

const value = z.string().min(1).max(255);
export const oneOrMoreSchema = z.union([value, z.array(value).min(1)]);
const tagKey = z.string().min(1).max(128);
const tags = z.record(tagKey, oneOrMoreSchema);

const selectorFields = {
  region: regionSchema.optional().describe("AWS region. Default: the controller's."),
  tags: tags.optional().describe('AND across keys, OR within a list; case-sensitive. * is the only wildcard.'),
  filters: z
    .array(z.strictObject({ name: value, values: z.array(value).min(1) }))
    .min(1)
    .optional()
    .describe('Raw EC2 filters, judged by AWS.'),
  auto_scaling_group: oneOrMoreSchema.optional().describe('A group name or a list. Turns require_in_service on.'),
  exclude_tags: tags.optional().describe('Like tags; any one match excludes an instance.'),
  credentials: identifierSchema.optional().describe("An entry under credentials in the controller's file."),
};

const sourceSchema = z.strictObject({
  ...selectorFields,
  priority: z.int().min(-1000).max(1000).optional().describe('Higher serves first. Default: 0.'),
  share: z.int().min(0).max(100).optional().describe("Percent of its priority's traffic, whatever its size."),
});

const readySchema = z.strictObject({
  min_age: durationSchema.optional().describe('Time since launch before an instance is admitted.'),
  http_path: z
    .string()
    .regex(/^\/[!-~]{0,1023}$/, 'expected a path that starts with / and has no spaces')
    .optional()
    .describe('Admit once a GET of this path answers 2xx.'),
  tcp: z.boolean().optional().describe("Admit once the node's port accepts a connection."),
});

/** As it stands on a route, service or plugin config, APISIX's `_meta` aside. */
export const routeDeclarationSchema = z.strictObject({
  name: identifier(60).describe("The upstream's id is ec2-NAME."),
  ...selectorFields,
  sources: z.array(sourceSchema).min(1).max(20).optional().describe('Several selectors, in place of one.'),
  port: z.int().min(1).max(65535).optional().describe('Default: 80, or 443 for a TLS scheme.'),
  port_tag: tagKey.optional().describe('A tag that overrides the port per instance.'),
  address_type: z.enum(['private', 'public', 'ipv6']).optional().describe('Default: private.'),
  device_index: z.int().min(0).max(255).optional().describe('Which network interface. Default: 0.'),
  weight: z.int().min(0).max(1_000_000).optional().describe('Default: 100. Weight 0 leaves the node out.'),
  weight_tag: tagKey.optional().describe('A tag that overrides the weight per instance.'),
  upstream: z.record(z.string(), z.unknown()).optional().describe('Other APISIX upstream fields.'),
  require_in_service: z.boolean().optional().describe('Admit Auto Scaling members only while InService.'),
  ready: readySchema.optional().describe('What an instance must pass before it is first admitted.'),
  owner: identifierSchema.optional().describe('Which installation serves it.'),
});

/** As it stands under `upstreams:` in the controller's file. */
export const fileDeclarationSchema = routeDeclarationSchema.extend({
  upstream_id: identifierSchema.optional().describe('Another upstream id than ec2-NAME.'),
  adopt: z.boolean().optional().describe('Take over an existing upstream that has no owner.'),
});

export type DeclarationInput = z.infer<typeof fileDeclarationSchema>;
export type SourceInput = z.infer<typeof sourceSchema>;
