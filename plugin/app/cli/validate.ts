/** The `validate` command, which prints what app/validate.ts finds. */
import { formatConfigProblem } from '../../config/error.js';
import { count } from '../../lib/words.js';
import { validate as validateFiles } from '../validate.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { toned } from './terminal.js';

export async function validate({ env, terminal, json }: Context, files: readonly string[]): Promise<ExitCode> {
  const { valid, files: verdicts } = await validateFiles(files, { env });
  if (json) terminal.json({ valid, files: verdicts });
  for (const { file, declarations, problems, warnings } of json ? [] : verdicts) {
    for (const problem of problems) terminal.note(formatConfigProblem(problem));
    for (const warning of warnings) terminal.note(`warning: ${formatConfigProblem(warning)}`);
    if (problems.length > 0) terminal.line(`${file}: `, toned('bad', count(problems.length, 'problem')));
    else terminal.line(`${file}: `, toned('good', 'valid'), `, with ${count(declarations.length, 'declaration')}`);
  }
  return valid ? EXIT.ok : EXIT.failed;
}
