/** An operator's mistake in a file or a variable. It names the place and the cause, and never a secret's value. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly problems: readonly ConfigProblem[];

  constructor(problems: readonly ConfigProblem[]) {
    const ordered = problems.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
    super(ordered.map(formatConfigProblem).join('\n'));
    this.problems = ordered;
  }
}

export interface ConfigProblem {
  /** This is `undefined` when the cause is in the environment. */
  readonly file: string | undefined;
  readonly line: number | undefined;
  /** For example, `upstreams[0].port` or `APISIX_ADMIN_URL`. It is empty for a problem with the whole file. */
  readonly field: string;
  readonly message: string;
}

/** Formats a problem as compilers do: `controller.yaml:7: upstreams[0].port: expected a number`. */
export function formatConfigProblem({ file, line, field, message }: ConfigProblem): string {
  const place = line === undefined ? file : `${file}:${line}`;
  // A field's name comes from the file, so it could contain control characters that a terminal would act on.
  return [place, field, message]
    .filter(Boolean)
    .join(': ')
    .replace(/\p{Cc}/gu, '\uFFFD');
}
