/**
 * The command line: every command, its options and its help. A command's code is imported only when it runs, which
 * keeps the AWS SDK out of those that do not need it.
 */
import { Command, CommanderError, Option } from 'commander';
import { withProfileRegion } from '../../config/environment.js';
import { ConfigError } from '../../config/error.js';
import { messageOf } from '../../lib/log.js';
import { LUA_DIRECTORY, VERSION } from '../package.js';
import {
  parseInstance,
  parseLimit,
  parseName,
  parseReason,
  parseSince,
  parseSpan,
  parseTimeout,
  parseZone,
} from './arguments.js';
import type { Context } from './context.js';
import { CliError, EXIT, type ExitCode } from './exit.js';
import type { EvacuateOptions } from './steer.js';
import { neutraliseLines, type Surroundings, Terminal } from './terminal.js';

const EXIT_HELP = `
Exit codes:
  0  done
  1  a check failed, or the command was refused
  2  bad command line or configuration
  3  the controller or gateway is unavailable, or refused the key
  4  no such upstream
  5  time ran out, or the gateway has not confirmed the outcome yet
  6  plan --exit-code found changes`;

const CONTROLLER_HELP = `
The controller is found by --url, APISIX_EC2_URL, the file's listen, or else
127.0.0.1:9280. Its key is APISIX_EC2_API_KEY, the file's, or APISIX_ADMIN_KEY.`;

type Perform = (work: (context: Context) => ExitCode | Promise<ExitCode>) => Promise<void>;

/** `args` are those after the program's name. It never throws. */
export async function runCli(args: readonly string[], surroundings: Surroundings): Promise<ExitCode> {
  const { env, stdout, stderr } = surroundings;
  const terminal = new Terminal(surroundings);
  let context: Context = { env, terminal, config: undefined, url: undefined, json: false };
  let exitCode: ExitCode = EXIT.ok;

  const program = new Command('apisix-ec2')
    .description('EC2 service discovery for Apache APISIX.')
    .version(VERSION)
    .exitOverride()
    .showHelpAfterError('(--help shows the usage)')
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(neutraliseLines(text)),
    })
    .addHelpText('after', `\nExample:\n  apisix-ec2 explain orders\n${EXIT_HELP}`)
    .hook('preAction', async (_program, command) => {
      const { config, url, json = false } = command.opts<{ config?: string; url?: string; json?: boolean }>();
      context = { env, terminal, config: config ?? (env.APISIX_EC2_CONFIG || undefined), url, json };
      const readsSettings =
        context.config !== undefined || ['run', 'validate', 'doctor', 'plan'].includes(command.name());
      if (readsSettings) context = { ...context, env: await withProfileRegion(env) };
    });
  const perform: Perform = async (work) => {
    exitCode = await work(context);
  };
  addLocalCommands(program, perform);
  addControllerCommands(program, perform);

  try {
    await program.parseAsync(args, { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    return report(error, context);
  }
}

function report(error: unknown, { terminal, json, env }: Context): ExitCode {
  const failure =
    error instanceof CliError
      ? error
      : error instanceof ConfigError
        ? new CliError('configuration', EXIT.usage, error.message)
        : new CliError('failed', EXIT.failed, messageOf(error));
  const lines = error instanceof ConfigError ? error.message.split('\n') : [failure.message];
  for (const line of lines) terminal.note(`error: ${line}`);
  if (env.APISIX_EC2_DEBUG && error instanceof Error)
    for (const line of error.stack?.split('\n') ?? []) terminal.note(line);
  if (json) terminal.json({ error: failure.kind, message: failure.message });
  return failure.exitCode;
}

function addCommand(program: Command, name: string, description: string, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  apisix-ec2 ${name} ${example}`.trimEnd());
  return program
    .command(name)
    .description(description)
    .addHelpText('after', `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.join('\n')}`);
}

const configOption = (): Option =>
  new Option('-c, --config <file>', "the controller's file (default: $APISIX_EC2_CONFIG)");
const jsonOption = (): Option => new Option('--json', 'print JSON');

function addLocalCommands(program: Command, perform: Perform): void {
  program.commandsGroup('Set up and run:');

  addCommand(program, 'run', 'keep upstreams in step with EC2, until SIGTERM', ['--config controller.yaml'])
    .addOption(configOption())
    .addHelpText('after', '\nWithout a file, APISIX_ADMIN_URL, APISIX_ADMIN_KEY and AWS_* are enough.')
    .action(() => perform(async (context) => (await import('./run.js')).run(context)));

  addCommand(program, 'validate', 'check files, offline', ['controller.yaml route.json'])
    .argument('<file...>', 'a controller file, a declaration, a route or service, or an ADC file')
    .addOption(jsonOption())
    .action((files: string[]) => perform(async (context) => (await import('./validate.js')).validate(context, files)));

  addCommand(program, 'doctor', 'check the gateway, AWS and etcd, and say what to mend', ['--config controller.yaml'])
    .addOption(configOption())
    .addOption(jsonOption())
    .action(() => perform(async (context) => (await import('./doctor.js')).doctor(context)));

  addCommand(program, 'plan', 'show what run would write, and write nothing', [
    '--config controller.yaml',
    '--strict --file route.json --file service.json',
  ])
    .argument('[name]', 'only this upstream')
    .option(
      '-f, --file <file>',
      'declarations that are not applied yet; may be repeated',
      (file, files: string[] = []) => [...files, file],
    )
    .option('--strict', 'exit with 1 on any warning')
    .option('--exit-code', 'exit with 6 when there are changes')
    .addOption(configOption())
    .addOption(jsonOption())
    .action(
      (
        name: string | undefined,
        { file: files = [], ...options }: { file?: string[]; strict?: boolean; exitCode?: boolean },
      ) => perform(async (context) => (await import('./plan.js')).plan(context, { name, files, ...options })),
    );

  addCommand(program, 'lua-path', "print the directory of the gateway's Lua plugin", [''])
    .addOption(jsonOption())
    .action(() =>
      perform(({ terminal, json }) => {
        if (json) terminal.json({ path: LUA_DIRECTORY });
        else terminal.line(LUA_DIRECTORY);
        return EXIT.ok;
      }),
    );
}

function addControllerCommands(program: Command, perform: Perform): void {
  const look = () => import('./look.js');
  const steer = () => import('./steer.js');
  const NAME = "an upstream's name or id";
  const add = (name: string, description: string, ...examples: string[]): Command =>
    addCommand(program, name, description, examples)
      .addOption(configOption())
      .option('--url <url>', "the controller's status API")
      .addOption(jsonOption())
      .addHelpText('after', CONTROLLER_HELP);

  program.commandsGroup('Look at a running controller:');

  add('status', 'show what EC2 says, what is desired and what is stored', '', 'orders')
    .argument('[name]', NAME, parseName)
    .option('--check', 'exit with 1 unless all is discovered, fresh and synced')
    .action((name: string | undefined, { check = false }: { check?: boolean }) =>
      perform(async (context) => (await look()).status(context, name, check)),
    );

  add('explain', 'say why each instance is in or out', 'orders', 'orders i-0123456789abcdef0')
    .argument('<name>', NAME, parseName)
    .argument('[instance]', 'only this instance', parseInstance)
    .action((name: string, instanceId: string | undefined) =>
      perform(async (context) => (await look()).explain(context, name, instanceId)),
    );

  add('wait', 'return when the current declaration is synced and has nodes', 'orders --strict --timeout 10m')
    .argument('<name>', NAME, parseName)
    .addOption(new Option('--timeout <duration>', 'give up after').argParser(parseTimeout).default(300_000, '5m'))
    .option('--strict', 'also until every source has nodes, and nothing is on its way, handing over or unhealthy')
    .action((name: string, { timeout, strict = false }: { timeout: number; strict?: boolean }) =>
      perform(async (context) => (await import('./wait.js')).wait(context, name, { timeoutMs: timeout, strict })),
    );

  add('history', 'show what happened, and why', '', 'orders --since 2h', 'orders i-0123456789abcdef0')
    .argument('[name]', NAME, parseName)
    .argument('[instance]', 'only this instance', parseInstance)
    .option('--since <time>', 'a duration such as 2h, or a time such as 2026-01-31T09:00:00Z', parseSince)
    .option('--limit <count>', 'at most so many of the latest events', parseLimit, 1000)
    .action((name: string | undefined, instanceId: string | undefined, options: { since?: string; limit: number }) =>
      perform(async (context) => (await import('./history.js')).history(context, { name, instanceId, ...options })),
    );

  program.commandsGroup('Steer it:');
  const addOrder = (...args: Parameters<typeof add>): Command =>
    add(...args).option('--reason <text>', 'why, for the history', parseReason);

  add('refresh', 'scan and list now', '', 'orders')
    .argument('[name]', NAME, parseName)
    .action((name: string | undefined) => perform(async (context) => (await steer()).refresh(context, name)));

  for (const [kind, description] of [
    ['freeze', 'stop changing an upstream, so that manual edits stick'],
    ['unfreeze', 'follow the fleet again'],
    ['approve', 'let a held removal or deletion go ahead, or end a hand-over'],
  ] as const) {
    addOrder(kind, description, 'orders')
      .argument('<name>', NAME, parseName)
      .action((name: string, { reason }: { reason?: string }) =>
        perform(async (context) => (await steer()).command(context, name, { kind, reason })),
      );
  }

  for (const [kind, description] of [
    ['eject', 'take one instance out, and keep it out'],
    ['restore', 'let an ejected or retired instance back in'],
  ] as const) {
    addOrder(kind, description, 'orders i-0123456789abcdef0')
      .argument('<name>', NAME, parseName)
      .argument('<instance>', "the instance's id", parseInstance)
      .action((name: string, instanceId: string, { reason }: { reason?: string }) =>
        perform(async (context) => (await steer()).command(context, name, { kind, instanceId, reason })),
      );
  }

  addOrder('evacuate', 'take a zone out of every upstream', 'use1-az1 --for 2h', 'use1-az1 --cancel')
    .argument('<zone>', "the zone's id or name", parseZone)
    .option('--for <duration>', 'let it back after this long', parseSpan)
    .addOption(new Option('--cancel', 'let it back now').conflicts('for'))
    .action((zone: string, options: EvacuateOptions) =>
      perform(async (context) => (await steer()).evacuate(context, zone, options)),
    );
}
