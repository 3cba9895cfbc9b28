import { type Checked, checkSchema } from '../lib/problems.js';
import { brokenRules } from './rules.js';
import { type DeclarationInput, fileDeclarationSchema, routeDeclarationSchema } from './schema.js';

/** Everything that can be known of one declaration by itself. */
export function checkDeclaration(input: unknown, form: 'route' | 'file'): Checked<DeclarationInput> {
  const checked = checkSchema<DeclarationInput>(
    form === 'file' ? fileDeclarationSchema : routeDeclarationSchema,
    input,
  );
  const problems = checked.ok ? brokenRules(checked.value) : checked.problems;
  return problems.length === 0 ? checked : { ok: false, problems };
}
