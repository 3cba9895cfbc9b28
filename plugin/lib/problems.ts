/** Turns what zod finds into sentences that name the field and the fix. They never repeat a value. */
import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';

/** At most this many problems are reported for one level of the input. */
const MAX_ISSUES = 100;

export type Path = readonly (string | number)[];

export interface Problem {
  readonly path: Path;
  readonly message: string;
}

export type Checked<T> =
  { readonly ok: true; readonly value: T } | { readonly ok: false; readonly problems: readonly Problem[] };

export function checkSchema<T>(schema: z.ZodType<T>, input: unknown): Checked<T> {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return { ok: true, value: result.data };
  return { ok: false, problems: explainAll(schema, result.error.issues, []) };
}

export function formatProblem({ path, message }: Problem): string {
  return path.length === 0 ? message : `${formatPath(path)}: ${message}`;
}

/** Formats a path, for example as `sources[0].tags`. */
export function formatPath(path: Path): string {
  const steps = path.map((step, index) => {
    if (typeof step === 'number') return `[${step}]`;
    // A whole header, secret and all, is easily written where only its name belongs.
    const name = path[index - 1] === 'headers' ? step.replace(/[:=\s].*/s, '') : step;
    return index ? `.${name}` : name;
  });
  return steps.join('');
}

export function didYouMean(word: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const guess = closest(word.toLowerCase(), known);
  return distance(word.toLowerCase(), guess) <= Math.max(2, word.length / 3) ? `; did you mean "${guess}"?` : '';
}

function explainAll(root: z.ZodType, issues: readonly z.core.$ZodIssue[], parent: Path): Problem[] {
  return issues.slice(0, MAX_ISSUES).flatMap((issue) => explain(root, issue, parent));
}

function explain(root: z.ZodType, issue: z.core.$ZodIssue, parent: Path): Problem[] {
  const path = [...parent, ...issue.path.map((step) => (typeof step === 'number' ? step : String(step)))];
  if (issue.code === 'unrecognized_keys') {
    const known = fieldsAt(root, path);
    return issue.keys
      .slice(0, MAX_ISSUES)
      .map((key) => ({ path: [...path, key], message: `unknown field${didYouMean(key, known)}` }));
  }
  if (issue.code === 'invalid_union') {
    // The branch that accepts the value's type has the most useful message.
    const fitting = issue.errors.find((branch) => !branch.some((e) => e.code === 'invalid_type' && !e.path.length));
    const branch = fitting ?? issue.errors[0];
    return branch ? explainAll(root, branch, path) : [{ path, message: issue.message }];
  }
  if (issue.code === 'invalid_key') return explainAll(root, issue.issues, path);
  return [{ path, message: sentence(issue) }];
}

function sentence(issue: z.core.$ZodIssue): string {
  if (issue.code === 'invalid_type' && issue.input === undefined) return 'is required';
  if (issue.code === 'invalid_type' && issue.input === null) return 'has no value';
  if (issue.code === 'too_small' && issue.origin !== 'number' && issue.minimum === 1) return 'must not be empty';
  const retyped = typeof issue.input === 'number' || typeof issue.input === 'boolean';
  if (issue.code === 'invalid_type' && issue.message.startsWith('Invalid input: expected string') && retyped) {
    return `expected text, not a ${typeof issue.input}; quote the value, spelt as it is in AWS`;
  }
  return issue.message.replace(/^(Invalid input|Invalid option|Too small|Too big): /, '');
}

function fieldsAt(schema: unknown, path: Path): string[] {
  if (schema instanceof z.ZodOptional) return fieldsAt(schema.unwrap(), path);
  if (schema instanceof z.ZodArray) return fieldsAt(schema.element, path.slice(1));
  if (schema instanceof z.ZodRecord) return fieldsAt(schema.valueType, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  return path[0] === undefined ? Object.keys(schema.shape) : fieldsAt(schema.shape[path[0]], path.slice(1));
}
