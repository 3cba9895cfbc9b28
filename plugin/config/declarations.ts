/** Checks the declarations in a file, and records each problem under its path in that file. */
import { checkDeclaration } from '../declarations/check.js';
import { judgeOffline } from '../declarations/gateway-rules.js';
import { hintsFor } from '../declarations/hints.js';
import type { DeclarationInput } from '../declarations/schema.js';
import type { Path } from '../lib/problems.js';
import type { Findings } from './findings.js';

/** Gives a list with the declaration in it. If it is invalid, records why and gives an empty list. */
export function readDeclaration(
  written: unknown,
  form: 'route' | 'file',
  path: Path,
  findings: Findings,
): DeclarationInput[] {
  const checked = checkDeclaration(written, form);
  if (!checked.ok) {
    for (const problem of checked.problems) findings.fault([...path, ...problem.path], problem.message);
    return [];
  }
  const { refusals, doubts } = judgeOffline(checked.value.upstream ?? {});
  for (const hint of hintsFor(checked.value)) findings.hint([...path, ...hint.path], hint.message);
  for (const doubt of doubts) findings.hint([...path, 'upstream', ...doubt.path], doubt.message);
  for (const refusal of refusals) findings.foresee([...path, 'upstream', ...refusal.path], refusal.message);
  return [checked.value];
}
