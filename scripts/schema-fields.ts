/** Renders the fields of an object in a JSON Schema as a Markdown list. */
import type { z } from 'zod';
import { durationSchema } from '../plugin/lib/duration.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const DURATION_PATTERN = durationSchema.toJSONSchema().pattern;

export const code = (text: unknown): string => `\`${text}\``;

/**
 * Gives a function that renders the object at a path such as `drain.hooks`. A field that an earlier list has described
 * is only named, and a secret shares an item with its `_file` key.
 */
export function fieldLists(root: JsonSchema): (path: string) => string {
  const described = new Set<string>();
  return (path) => {
    const schema = path === '' ? root : objectIn(fieldsOf(root).get(path));
    const fields = fieldsOf(schema);
    const items: string[] = [];
    const repeated: string[] = [];
    for (const [key, field] of fields) {
      if (!field.description && !field.properties) throw new Error(`the field ${key} needs a description`);
      if (field.description === undefined || (key.endsWith('_file') && fields.has(key.replace(/_file$/, '')))) continue;
      const identity = `${key} ${field.description}`;
      const names = [key, `${key}_file`].filter((name) => fields.has(name)).map(code);
      const type = typeOf(field) + (schema.required?.includes(key) ? ', required' : '');
      if (described.has(identity)) repeated.push(code(key));
      else items.push(`- ${names.join(', ')} (${type}): ${field.description}`);
      described.add(identity);
    }
    const others = repeated.length > 0 ? `\n\nIt also takes these, as above: ${repeated.join(', ')}.` : '';
    return items.join('\n') + others;
  };
}

/** An object that has no description only groups its fields, so those are listed in its place, as `aws.timeout` is. */
function fieldsOf({ properties = {} }: JsonSchema): Map<string, JsonSchema> {
  return new Map(
    Object.entries(properties).flatMap(([key, field]): [string, JsonSchema][] => {
      if (typeof field === 'boolean') return [];
      const inner = field.description === undefined ? [...fieldsOf(field)] : [];
      return [[key, field], ...inner.map(([name, child]): [string, JsonSchema] => [`${key}.${name}`, child])];
    }),
  );
}

/** Finds the object inside a list, a map or a union. */
function objectIn(schema: JsonSchema['items']): JsonSchema {
  if (typeof schema !== 'object' || Array.isArray(schema)) throw new Error('the schema has no object at this path');
  return schema.properties ? schema : objectIn(schema.anyOf?.at(-1) ?? schema.items ?? schema.additionalProperties);
}

function typeOf(schema: JsonSchema): string {
  const { anyOf, type, minimum = schema.exclusiveMinimum, maximum, maxItems } = schema;
  if (anyOf) return anyOf.map(typeOf).join(' or ');
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (maximum !== undefined) return `${minimum} to ${maximum}`;
  if (type === 'array') return maxItems ? `list of up to ${maxItems}` : 'list';
  if (type === 'object') return schema.properties ? 'object' : 'map';
  return schema.pattern === DURATION_PATTERN ? 'duration' : String(type);
}
