/** What a standalone gateway tells the controller of its configuration. */
import { z } from 'zod';
import { gatewayNameSchema } from './report.js';

export const MAX_CONFIGURATION_BYTES = 8 * 1024 * 1024;

/** The parts of one resource that the controller needs. */
export const excerptSchema = z.object({
  collection: z.enum(['routes', 'services', 'plugin_configs', 'stream_routes', 'upstreams']),
  id: z.string().max(300),
  declaration: z.unknown().optional().describe("The plugin's block, valid or not."),
  disabled: z.boolean().optional().describe('A route with status 0.'),
  names: z.array(z.string()).optional().describe('The service_name of each upstream with discovery_type: ec2.'),
});

/** Unknown fields are ignored, so that a gateway can be upgraded before the controller. */
export const configurationSchema = z.object({
  gateway: gatewayNameSchema,
  version: gatewayNameSchema.describe('It changes when the resources do.'),
  resources: z.array(excerptSchema).optional().describe('Left out while the controller knows this version.'),
});

export type Excerpt = z.infer<typeof excerptSchema>;
export type Configuration = z.infer<typeof configurationSchema>;
