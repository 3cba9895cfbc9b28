/** Renders the declaration's schema as the Lua plugin's. It refuses a keyword that the plugin would not enforce. */
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { routeDeclarationSchema } from '../plugin/declarations/schema.js';

export const LUA_SCHEMA_PATH = fileURLToPath(
  new URL('../plugin/lua/apisix/plugins/ec2-upstream/schema.lua', import.meta.url),
);

/**
 * The keywords that shape.lua enforces. `default` is left out on purpose, because older gateways would store it in the
 * route.
 */
const KEYWORDS = new Set([
  ...['type', 'anyOf', 'enum', 'description'],
  ...['minimum', 'maximum'],
  ...['minLength', 'maxLength', 'pattern', 'patternErrorMessage'],
  ...['items', 'minItems', 'maxItems'],
  ...['properties', 'required', 'additionalProperties', 'propertyNames'],
]);
const LINE_WIDTH = 100;

export function renderLuaSchema(): string {
  const { $schema: _, ...schema } = z.toJSONSchema(routeDeclarationSchema, {
    target: 'draft-7',
    override({ zodSchema, jsonSchema }) {
      // A pattern means little to a reader, so the schema's own error message is added to it.
      if (jsonSchema.pattern) jsonSchema.patternErrorMessage = z.safeParse(zodSchema, '').error?.issues[0]?.message;
      const unknown = Object.keys(jsonSchema).find((keyword) => !KEYWORDS.has(keyword));
      if (unknown !== undefined) throw new Error(`the Lua plugin does not enforce the schema keyword "${unknown}"`);
    },
  });
  return `-- Generated from plugin/declarations/schema.ts by \`npm run generate\`. Do not edit.\nreturn ${toLua(schema, '')}\n`;
}

function toLua(value: unknown, indent: string): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const inner = `${indent}    `;
  const items = Array.isArray(value)
    ? value.map((item) => toLua(item, inner))
    : Object.entries(value).map(([key, item]) => `${key} = ${toLua(item, inner)}`);
  const line = items.length === 0 ? '{}' : `{ ${items.join(', ')} }`;
  if (!line.includes('\n') && inner.length + line.length <= LINE_WIDTH) return line;
  return `{\n${items.map((item) => `${inner}${item},\n`).join('')}${indent}}`;
}
