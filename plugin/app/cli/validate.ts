/** `validate`. It reads local files only, and imports nothing that could open a connection. */
import {
  ConfigError,
  type ConfigProblem,
  checkFile,
  type Environment,
  formatConfigProblem,
} from '../../config/load.js';
import { count } from '../../lib/words.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { toned } from './terminal.js';

interface Verdict {
  readonly file: string;
  readonly valid: boolean;
  /** The names that it declares. */
  readonly declarations: readonly string[];
  readonly problems: readonly ConfigProblem[];
  readonly warnings: readonly ConfigProblem[];
}

export function validate({ env, terminal, json }: Context, files: readonly string[]): ExitCode {
  const verdicts = files.map((file) => judge(file, env));
  const valid = verdicts.every((verdict) => verdict.valid);
  if (json) terminal.json({ valid, files: verdicts });
  for (const { file, declarations, problems, warnings } of json ? [] : verdicts) {
    for (const problem of problems) terminal.note(formatConfigProblem(problem));
    for (const warning of warnings) terminal.note(`warning: ${formatConfigProblem(warning)}`);
    if (problems.length > 0) terminal.line(`${file}: `, toned('bad', count(problems.length, 'problem')));
    else terminal.line(`${file}: `, toned('good', 'valid'), `, with ${count(declarations.length, 'declaration')}`);
  }
  return valid ? EXIT.ok : EXIT.failed;
}

function judge(file: string, env: Environment): Verdict {
  try {
    const { declarations, warnings } = checkFile(file, env);
    return { file, valid: true, declarations: declarations.map(({ input }) => input.name), problems: [], warnings };
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { file, valid: false, declarations: [], problems: error.problems, warnings: [] };
  }
}
