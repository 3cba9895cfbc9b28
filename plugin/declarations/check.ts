import { isJsonObject } from '../../admin-client/wire.js';
import { type Checked, checkSchema, type Path, type Problem } from '../lib/problems.js';
import { withoutBlanks } from './blanks.js';
import { brokenRules } from './rules.js';
import { type DeclarationInput, fileDeclarationSchema, routeDeclarationSchema } from './schema.js';

/** Runs every check that needs only the declaration itself. */
export function checkDeclaration(input: unknown, form: 'route' | 'file'): Checked<DeclarationInput> {
  const schema = form === 'file' ? fileDeclarationSchema : routeDeclarationSchema;
  const checked = checkSchema<DeclarationInput>(schema, withoutBlanks(schema, input));
  const problems = [...prototypeKeys(input, []), ...(checked.ok ? brokenRules(checked.value) : checked.problems)];
  return problems.length === 0 ? checked : { ok: false, problems };
}

/**
 * Finds `__proto__` keys. zod drops them silently, which would widen a selector. The search stops at the depth of a
 * source's tags.
 */
function prototypeKeys(value: unknown, path: Path): Problem[] {
  if (path.at(-1) === '__proto__') return [{ path, message: 'cannot be a key' }];
  if (path.length > 3) return [];
  const entries = Array.isArray(value) ? [...value.entries()] : Object.entries(isJsonObject(value) ? value : {});
  return entries.flatMap(([key, inner]) => prototypeKeys(inner, [...path, key]));
}
