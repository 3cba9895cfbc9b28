/**
 * Fills in the pages of docs/reference from the definitions in the source. A page marks each generated part with
 * `<!--generated:NAME-->` and `<!--end-->`, and the text around those parts is written by hand.
 */
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Command, type Option } from 'commander';
import { Registry } from 'prom-client';
import { addControllerCommands } from '../plugin/app/cli/controller-commands.js';
import { EXIT_MEANINGS } from '../plugin/app/cli/exit.js';
import { addLocalCommands } from '../plugin/app/cli/program.js';
import { NEEDS_RESTART } from '../plugin/config/reloader.js';
import { configSchema } from '../plugin/config/schema.js';
import { fileDeclarationSchema } from '../plugin/declarations/schema.js';
import { CONTROLLER_CONDITIONS, type ConditionKind, UPSTREAM_CONDITIONS } from '../plugin/model/conditions.js';
import { countInto } from '../plugin/status/counters.js';
import { OF_CONDITIONS, OF_CONTROLLER, OF_PROCESS, OF_UPSTREAM, OF_WRITES, PREFIX } from '../plugin/status/gauges.js';
import { steers } from '../plugin/status/route.js';
import { routes } from '../plugin/status/routes.js';
import { code, fieldLists } from './schema-fields.js';

type Parts = (name: string) => string | undefined;

const named =
  (parts: Record<string, string>): Parts =>
  (name) =>
    parts[name];
const item = (term: string, text: string): string => `- ${code(term)}: ${text}`;

/** Gives each page's absolute path and its up-to-date text. */
export function referencePages(): [string, string][] {
  const configLists = fieldLists(configSchema.toJSONSchema());
  const restart = Object.keys(NEEDS_RESTART).map(code).join(', ');
  return [
    page('declaration', fieldLists(fileDeclarationSchema.toJSONSchema())),
    page('configuration', (name) => (name === 'restart' ? restart : configLists(name))),
    page('commands', commandParts()),
    page('metrics', metricParts()),
    page('api', routeList),
    page('conditions', named({ upstream: runbook(UPSTREAM_CONDITIONS), controller: runbook(CONTROLLER_CONDITIONS) })),
  ];
}

function page(name: string, parts: Parts): [string, string] {
  const path = fileURLToPath(new URL(`../docs/reference/${name}.md`, import.meta.url));
  const text = readFileSync(path, 'utf8').replace(/(<!--generated:(\S*)-->).*?<!--end-->/gs, (_, marker, part) => {
    const content = parts(part);
    if (!content) throw new Error(`${path} asks for the unknown part "${part}"`);
    return `${marker}\n\n${content}\n\n<!--end-->`;
  });
  return [path, text];
}

function commandParts(): Parts {
  const program = new Command();
  for (const add of [addLocalCommands, addControllerCommands]) add(program, async () => {});
  const options = program.commands.flatMap((command) => command.options);
  const isCommon = ({ flags, description }: Option): boolean =>
    options.filter((other) => other.flags === flags && other.description === description).length > 2;
  const optionItem = ({ flags, description, defaultValue, defaultValueDescription = defaultValue }: Option): string =>
    item(flags, defaultValue === undefined ? description : `${description} Default: ${code(defaultValueDescription)}.`);
  const section = (command: Command): string => {
    const operands = command.usage().replace('[options]', '').trim();
    const usage = operands && `${code(`${command.name()} ${operands}`)}: `;
    const own = command.options.filter((option) => !isCommon(option)).map(optionItem);
    return [`### ${command.name()}`, usage + command.description(), own.join('\n')].filter(Boolean).join('\n\n');
  };
  return named({
    commands: program.commands.map(section).join('\n\n'),
    options: [...new Set(options.filter(isCommon).map(optionItem))].join('\n'),
    exit: Object.entries(EXIT_MEANINGS)
      .map(([exitCode, meaning]) => item(exitCode, meaning))
      .join('\n'),
  });
}

function metricParts(): Parts {
  const counted = new Registry();
  countInto(counted);
  const list = (...metrics: readonly { name: string; help: string }[]): string =>
    metrics.map(({ name, help }) => item(name.startsWith(PREFIX) ? name : PREFIX + name, help)).join('\n');
  return named({
    upstream: list(...OF_CONDITIONS, ...OF_UPSTREAM, ...OF_WRITES),
    leader: list(...OF_CONTROLLER),
    replica: list(...OF_PROCESS, ...counted.getMetricsAsArray()),
  });
}

/** Lists the routes that need this key, each with the fields that an operator can send. */
function routeList(key: string): string {
  return routes
    .filter((route) => (route.key ?? (steers(route) ? 'api_key' : 'read_key')) === key)
    .map(({ method, path, summary, input, maxBodyBytes }) => {
      const fields = maxBodyBytes === undefined ? Object.keys(input.shape).map(code).join(', ') : '';
      return `- ${code(`${method} ${path}`)}${fields && ` (${fields})`}: ${summary}`;
    })
    .join('\n');
}

/** Each reason gets a heading, because the alerts link to it. */
function runbook(conditions: Record<string, ConditionKind>): string {
  return Object.entries(conditions)
    .map(([reason, { severity, meaning, advice, command }]) => {
      const steps = [advice, command && `Command: ${code(`apisix-ec2 ${command}`)}`].filter(Boolean).join(' ');
      return `### ${reason}\n\n**${severity}:** ${meaning}\n\n${steps}`;
    })
    .join('\n\n');
}
