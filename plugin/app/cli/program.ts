/**
 * The command line: its help, its errors, and the commands that need no running controller. A command's code is
 * imported only when it runs, which keeps the AWS SDK out of those that do not need it.
 */
import { Command, CommanderError } from 'commander';
import { ControllerError } from '../../client/error.js';
import { withProfileRegion } from '../../config/environment.js';
import { ConfigError } from '../../config/error.js';
import { messageOf } from '../../lib/log.js';
import { LUA_DIRECTORY, VERSION } from '../package.js';
import { addCommand, configOption, jsonOption, type Perform } from './command.js';
import type { Context } from './context.js';
import { addControllerCommands } from './controller-commands.js';
import { CliError, cliErrorOf, EXIT, EXIT_MEANINGS, type ExitCode } from './exit.js';
import { addImportCommand } from './import-command.js';
import { neutraliseLines, type Surroundings, Terminal } from './terminal.js';

const EXIT_HELP = Object.entries(EXIT_MEANINGS).map(([code, meaning]) => `  ${code}  ${meaning}`);

/** Runs one command, and never throws. `args` are the arguments after the program's name. */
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
    .addHelpText('after', `\nExample:\n  apisix-ec2 explain orders\n\nExit codes:\n${EXIT_HELP.join('\n')}`)
    .hook('preAction', async (_program, command) => {
      const { config, url, json = false } = command.opts<{ config?: string; url?: string; json?: boolean }>();
      context = { env, terminal, config: config ?? (env.APISIX_EC2_CONFIG || undefined), url, json };
      const readsSettings =
        context.config !== undefined || ['run', 'validate', 'doctor', 'plan', 'import'].includes(command.name());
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
  const failure = failureOf(error);
  const lines = error instanceof ConfigError ? error.message.split('\n') : [failure.message];
  for (const line of lines) terminal.note(`error: ${line}`);
  if (env.APISIX_EC2_DEBUG && error instanceof Error)
    for (const line of error.stack?.split('\n') ?? []) terminal.note(line);
  if (json) terminal.json({ error: failure.kind, message: failure.message });
  return failure.exitCode;
}

function failureOf(error: unknown): CliError {
  if (error instanceof CliError) return error;
  if (error instanceof ControllerError) return cliErrorOf(error);
  if (error instanceof ConfigError) return new CliError('configuration', EXIT.usage, error.message);
  return new CliError('failed', EXIT.failed, messageOf(error));
}

export function addLocalCommands(program: Command, perform: Perform): void {
  program.commandsGroup('Set up and run:');

  addCommand(
    program,
    'run',
    'Run the controller. It needs no file if `APISIX_ADMIN_URL`, `APISIX_ADMIN_KEY` and the usual `AWS_*` ' +
      'variables are set. It logs JSON lines to stdout. On SIGTERM it finishes its writes and leaves the nodes ' +
      'in place. It exits after an unexpected error, so run it under something that restarts it.',
    ['--config controller.yaml'],
  )
    .addOption(configOption())
    .action(() => perform(async (context) => (await import('./run.js')).run(context)));

  addCommand(
    program,
    'validate',
    'Check files without opening any connection. A missing variable or key file is only a warning, so this can ' +
      'run in CI without secrets.',
    ['controller.yaml route.json'],
  )
    .argument('<file...>', 'A controller file, declaration, route, service, plugin config, ADC file or `apisix.yaml`.')
    .addOption(jsonOption())
    .action((files: string[]) => perform(async (context) => (await import('./validate.js')).validate(context, files)));

  addCommand(
    program,
    'doctor',
    "Check the gateway, AWS and etcd, and say how to fix each problem. Run it on the controller's host, with " +
      'the same user and environment.',
    ['--config controller.yaml'],
  )
    .addOption(configOption())
    .addOption(jsonOption())
    .action(() => perform(async (context) => (await import('./doctor.js')).doctor(context)));

  addCommand(
    program,
    'plan',
    'Show what the controller would write, and change nothing. It reads the gateway and AWS and probes ' +
      'instances, so run it where they can be reached.',
    ['--config controller.yaml', '--strict --file route.json --file service.json'],
  )
    .argument('[name]', 'Show only this upstream.')
    .option(
      '-f, --file <file>',
      'Add declarations that are not applied yet, from any file that `validate` takes. It may be repeated.',
      (file, files: string[] = []) => [...files, file],
    )
    .option('--strict', 'Exit with 1 on any warning, such as a pool that would shrink by over half.')
    .option('--exit-code', 'Exit with 6 if there are changes.')
    .addOption(configOption())
    .addOption(jsonOption())
    .action(
      (
        name: string | undefined,
        { file: files = [], ...options }: { file?: string[]; strict?: boolean; exitCode?: boolean },
      ) => perform(async (context) => (await import('./plan.js')).plan(context, { name, files, ...options })),
    );

  addImportCommand(program, perform);

  addCommand(program, 'lua-path', 'Print the folder of the Lua files to copy to each gateway.', [''])
    .addOption(jsonOption())
    .action(() =>
      perform(({ terminal, json }) => {
        if (json) terminal.json({ path: LUA_DIRECTORY });
        else terminal.line(LUA_DIRECTORY);
        return EXIT.ok;
      }),
    );
}
