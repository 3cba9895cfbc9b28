/** One finding of `doctor`. This is also its JSON, so fields are only ever added. */
export interface Check {
  /** The check's name, such as `gateway-key`, `plugin` or an IAM action. Later releases may add names. */
  readonly check: string;
  readonly verdict: 'ok' | 'warning' | 'failed' | 'skipped';
  readonly message: string;
  /** How to fix a warning or a failure. It is printed as "fix", and keeps this name for scripts that read the JSON. */
  readonly mend: string | null;
}

export function ok(check: string, message: string): Check {
  return { check, verdict: 'ok', message, mend: null };
}

export function skipped(check: string, message: string): Check {
  return { check, verdict: 'skipped', message, mend: null };
}

export function warning(check: string, message: string, mend: string): Check {
  return { check, verdict: 'warning', message, mend };
}

export function failed(check: string, message: string, mend: string): Check {
  return { check, verdict: 'failed', message, mend };
}
