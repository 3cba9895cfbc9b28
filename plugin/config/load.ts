/**
 * The entry points for reading configuration. Each reads only local files. It either gives a complete result, or throws
 * a `ConfigError` with every problem that it could find.
 */
import { basename, dirname } from 'node:path';
import { isJsonObject } from '../../admin-client/wire.js';
import { withoutBlanks } from '../declarations/blanks.js';
import { type DeclarationInput, fileDeclarationSchema } from '../declarations/schema.js';
import type { FileDeclaration } from '../declarations/settings.js';
import { checkSchema } from '../lib/problems.js';
import { readDeclaration } from './declarations.js';
import { ConfigDocument } from './document.js';
import type { ConfigProblem } from './error.js';
import { Findings } from './findings.js';
import { END_MARK, standIns, withGatewayVariables } from './gateway-file.js';
import { type Context, resolveSettings } from './resolve.js';
import { declarationsInResources, holdsResources, PLUGIN, type Proposal } from './resources.js';
import { type ConfigInput, configSchema, IGNORED_KEYS } from './schema.js';
import type { Settings } from './settings.js';
import { type ReadText, readText } from './text.js';
import { type Environment, expand, interpreter } from './values.js';

export { withProfileRegion } from './environment.js';
export { ConfigError, type ConfigProblem, formatConfigProblem } from './error.js';
export type { ConfigInput } from './schema.js';
export type { Environment } from './values.js';

export interface FileCheck {
  /**
   * `resources` means routes, services or plugin configs: as JSON for the Admin API, in an ADC file, or in an
   * apisix.yaml.
   */
  readonly kind: 'controller' | 'declaration' | 'resources';
  readonly declarations: readonly FileDeclaration[];
  /** These name what this machine lacks, such as variables and key files, and values that are probably mistakes. */
  readonly warnings: readonly ConfigProblem[];
}

/** The path of the controller's file, or the same keys as an object. With `undefined`, only the environment is read. */
export type ConfigSource = string | ConfigInput | undefined;

/**
 * `read` is called for the file, and for every key file that it names. If `source` is an object, no variables are
 * expanded in it, and its relative paths start at the working directory.
 */
export function loadSettings(source: ConfigSource, env: Environment, read: ReadText = readText): Settings {
  const document = typeof source === 'string' ? new ConfigDocument(source, read) : undefined;
  const findings = new Findings(document);
  const root = document ? document.toValue(interpreter(configSchema, env, findings)) : (source ?? {});
  const input = parseController(root, findings);
  if (input === undefined) findings.requireNone();
  const settings = resolveSettings(input ?? {}, {
    env,
    findings,
    read,
    ...origin(typeof source === 'string' ? source : 'configuration'),
  });
  findings.requireNone();
  return settings;
}

/** Checks a file for `validate`, which often runs on a machine that does not have the secrets. */
export function checkFile(file: string, env: Environment): FileCheck {
  const { document, isGatewayFile } = open(file, env);
  const findings = new Findings(document);
  const kind = kindOf(document.toValue());
  const context = { env, findings, isGatewayFile, read: readText, ...origin(file) };
  const declarations =
    kind === 'controller'
      ? resolveSettings(
          parseController(document.toValue(interpreter(configSchema, env, findings)), findings) ?? {},
          context,
        ).upstreams
      : READERS[kind](document, context).declarations;
  return { kind, declarations, warnings: findings.requireNoFault() };
}

/**
 * Reads a file for `plan`. Only `upstreams` is read from a controller file, so its secrets are not needed. A controller
 * file that has other keys too is taken to replace the file `running`, whatever its name.
 */
export function loadProposal(file: string, env: Environment, running = file): Proposal {
  const { document, isGatewayFile } = open(file, env);
  const findings = new Findings(document);
  const root = withoutIgnoredKeys(document.toValue());
  const kind = kindOf(root);
  const isWhole = kind === 'controller' && Object.keys(root ?? {}).length > 1;
  const proposal = READERS[kind](document, { env, findings, isGatewayFile, ...origin(isWhole ? running : file) });
  findings.requireNone();
  return proposal;
}

function open(file: string, env: Environment): { document: ConfigDocument; isGatewayFile: boolean } {
  const source = readText(file);
  const isGatewayFile = source.ok && END_MARK.test(source.text);
  const read = () => (isGatewayFile ? { ...source, text: withGatewayVariables(source.text, env) } : source);
  return { document: new ConfigDocument(file, read), isGatewayFile };
}

function origin(file: string): Pick<Context, 'folder' | 'place'> {
  return { folder: dirname(file), place: `file:${basename(file)}` };
}

function kindOf(root: unknown): FileCheck['kind'] {
  if (holdsResources(root)) return 'resources';
  const has = (key: string): boolean => isJsonObject(root) && key in root;
  const bare = ['name', 'tags', 'filters', 'auto_scaling_group', 'sources'].some(has);
  return bare && !has('gateway') && !has('upstreams') ? 'declaration' : 'controller';
}

/** Gives `undefined` if the file is invalid, after recording why. */
function parseController(root: unknown, findings: Findings): ConfigInput | undefined {
  const upstreams = checkEach(root, findings);
  const rest = isJsonObject(root) && Array.isArray(root.upstreams) ? { ...root, upstreams: [] } : root;
  const checked = checkSchema(configSchema, withoutBlanks(configSchema, withoutIgnoredKeys(rest)));
  for (const { path, message } of checked.ok ? [] : checked.problems) findings.fault(path, message);
  return checked.ok && upstreams.every(Boolean)
    ? { ...checked.value, upstreams: upstreams.flatMap((each) => each ?? []) }
    : undefined;
}

type Reader = (
  document: ConfigDocument,
  context: Pick<Context, 'env' | 'findings' | 'place'> & { isGatewayFile: boolean },
) => Proposal;

const READERS: Record<FileCheck['kind'], Reader> = {
  controller(document, { env, findings, place }) {
    const root = document.toValue(interpreter(configSchema.pick({ upstreams: true }), env, findings));
    if (!isJsonObject(root) || !Array.isArray(root.upstreams)) findings.fault(['upstreams'], 'expected a list');
    const declarations = checkEach(root, findings).flatMap((input) => (input ? { place, input } : []));
    return { declarations, places: [place] };
  },
  declaration(document, { env, findings, place }) {
    const root = withoutIgnoredKeys(document.toValue(interpreter(fileDeclarationSchema, env, findings)));
    return { declarations: readDeclaration(root, 'file', [], findings).map((input) => ({ place, input })), places: [] };
  },
  resources(document, { env, findings, place, isGatewayFile }) {
    if (isGatewayFile) return declarationsInResources(document.toValue(standIns(findings)), place, findings, true);
    if (place === 'file:apisix.yaml') findings.hint([], 'APISIX reads this file only if its last line is #END');
    // ADC expands variables too. We expand only those in our own plugin's block.
    const root = document.toValue((path, value) =>
      typeof value === 'string' && path[0] === 'services' && path.includes(PLUGIN)
        ? expand(value, path, env, findings).text
        : value,
    );
    return declarationsInResources(root, place, findings);
  },
};

/** Checks each declaration under `upstreams`, and gives `undefined` in place of an invalid one. */
function checkEach(root: unknown, findings: Findings): (DeclarationInput | undefined)[] {
  const upstreams: unknown[] = isJsonObject(root) && Array.isArray(root.upstreams) ? root.upstreams : [];
  return upstreams.map((upstream, index) => readDeclaration(upstream, 'file', ['upstreams', index], findings)[0]);
}

function withoutIgnoredKeys(root: unknown): unknown {
  return isJsonObject(root)
    ? Object.fromEntries(Object.entries(root).filter(([key]) => !IGNORED_KEYS.test(key)))
    : root;
}
