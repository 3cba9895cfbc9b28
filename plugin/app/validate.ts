/** Checks files as the `validate` command does. It reads local files only, and imports nothing that connects. */
import { ConfigError, type ConfigProblem, checkFile, type Environment, withProfileRegion } from '../config/load.js';

export interface FileVerdict {
  readonly file: string;
  readonly valid: boolean;
  /** The names that it declares. */
  readonly declarations: readonly string[];
  readonly problems: readonly ConfigProblem[];
  readonly warnings: readonly ConfigProblem[];
}

export interface Validation {
  readonly valid: boolean;
  readonly files: readonly FileVerdict[];
}

/** It does not reject if a file is wrong or unreadable. That file's verdict lists the problems. */
export async function validate(
  files: string | readonly string[],
  { env = process.env }: { readonly env?: Environment } = {},
): Promise<Validation> {
  const withRegion = await withProfileRegion(env);
  const verdicts = [files].flat().map((file) => judge(file, withRegion));
  return { valid: verdicts.every(({ valid }) => valid), files: verdicts };
}

function judge(file: string, env: Environment): FileVerdict {
  try {
    const { declarations, warnings } = checkFile(file, env);
    return { file, valid: true, declarations: declarations.map(({ input }) => input.name), problems: [], warnings };
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { file, valid: false, declarations: [], problems: error.problems, warnings: [] };
  }
}
