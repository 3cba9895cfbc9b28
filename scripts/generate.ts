/** `npm run generate`: writes every file that is derived from the source. A test fails if one is stale. */
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { configSchema, IGNORED_KEYS } from '../plugin/config/schema.js';
import { routeDeclarationSchema } from '../plugin/declarations/schema.js';
import { LUA_SCHEMA_PATH, renderLuaSchema } from './lua-schema.js';
import { referencePages } from './reference.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** Gives the text of each file, by its absolute path. */
export function generatedFiles(): Map<string, string> {
  const config = z.toJSONSchema(configSchema, { target: 'draft-7', override: ({ jsonSchema }) => loosen(jsonSchema) });
  const declaration = z.toJSONSchema(routeDeclarationSchema, { target: 'draft-7' });
  return new Map([
    [LUA_SCHEMA_PATH, renderLuaSchema()],
    ...referencePages(),
    published('config', {
      title: "apisix-ec2: the controller's file",
      ...config,
      patternProperties: { [IGNORED_KEYS.source]: {} },
    }),
    published('declaration', {
      title: 'apisix-ec2: the ec2-upstream plugin on a route, service or plugin config',
      ...declaration,
      properties: { ...declaration.properties, _meta: { type: 'object', description: "APISIX's own plugin options." } },
    }),
  ]);
}

/**
 * Widens a schema so that an editor accepts all that the controller does: a variable, a quoted number, or unquoted text
 * such as 1.10.
 */
function loosen(schema: JsonSchema): void {
  const { description, ...strict } = schema;
  const spellings = {
    string: [{ type: 'number' }, { type: 'boolean' }],
    integer: [{ type: 'string', pattern: '^[-+]?[0-9]+$' }],
    number: [{ type: 'string', pattern: '^[0-9]*\\.?[0-9]+$' }],
    boolean: [{ enum: ['true', 'false'] }],
  } satisfies Record<string, JsonSchema[]>;
  const others = Object.entries(spellings).find(([type]) => type === schema.type)?.[1];
  if (others === undefined) return;
  // Text of a fixed form, such as a duration, may be unquoted digits only where that form allows digits alone.
  const fixed = schema.enum !== undefined || (schema.pattern !== undefined && !new RegExp(schema.pattern).test('1'));
  for (const key of Object.keys(strict)) delete schema[key];
  schema.anyOf = [strict, ...(fixed ? [] : others), { type: 'string', pattern: '\\$\\{' }];
}

function published(name: string, schema: JsonSchema): [string, string] {
  const path = fileURLToPath(new URL(`../schemas/${name}.schema.json`, import.meta.url));
  return [path, `${JSON.stringify(schema, null, 2)}\n`];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, text] of generatedFiles()) writeFileSync(path, text);
}
