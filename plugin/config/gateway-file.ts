/** Prepares an apisix.yaml for parsing, in the same way as a standalone gateway does. */
import { routeDeclarationSchema } from '../declarations/schema.js';
import type { Interpret } from './document.js';
import { Findings } from './findings.js';
import { PLUGIN } from './resources.js';
import { type Environment, interpreter } from './values.js';

/** The gateway reads the file only once it ends like this. */
export const END_MARK = /#END\s*$/;

const VARIABLE = /\$\{\{\s*(\w+)\s*(?::=\s*(.*?))?\s*\}\}/g;
const UNSET = /__unset_(\w+)__/;

/**
 * An unset variable is replaced by a marker, because it is a problem only if it turns out to be inside a declaration.
 */
export function withGatewayVariables(text: string, env: Environment): string {
  return text.replace(
    VARIABLE,
    (_all, name: string, fallback?: string) => (Object.hasOwn(env, name) ? env[name] : fallback) ?? `__unset_${name}__`,
  );
}

/** Reports each unset variable in a declaration, and gives its field a value that fits, so that the rest is checked. */
export function standIns(findings: Findings): Interpret {
  const standIn = interpreter(routeDeclarationSchema, {}, new Findings(undefined));
  return (path, value, spelling) => {
    const name = path.includes(PLUGIN) ? UNSET.exec(spelling)?.[1] : undefined;
    if (name === undefined) return value;
    findings.lack(path, `the variable ${name} is not set`);
    return standIn(path.slice(path.indexOf(PLUGIN) + 1), value, `\${${name}}`);
  };
}
