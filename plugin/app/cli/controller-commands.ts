/** The options and help of the commands that talk to a running controller. */
import { type Command, Option } from 'commander';
import type { WaitOptions } from '../../client/wait.js';
import { MAX_WAIT_MS } from '../../model/delays.js';
import {
  parseEventId,
  parseInstance,
  parseLimit,
  parseMargin,
  parseName,
  parseReason,
  parseSince,
  parseSpan,
  parseTimeout,
  parseZone,
} from './arguments.js';
import { addCommand, configOption, jsonOption, type Perform } from './command.js';
import type { HistoryOptions } from './history.js';
import type { EvacuateOptions } from './steer.js';

const CONTROLLER_HELP = `
The controller is found by --url, APISIX_EC2_URL, the file's listen, or else
127.0.0.1:9280. Its key is APISIX_EC2_API_KEY, the file's, or APISIX_ADMIN_KEY.`;

export function addControllerCommands(program: Command, perform: Perform): void {
  const inspect = () => import('./inspect.js');
  const steer = () => import('./steer.js');
  const NAME = "The upstream's name or id.";
  const add = (name: string, description: string, ...examples: string[]): Command =>
    addCommand(program, name, description, examples)
      .addOption(configOption())
      .option('--url <url>', "The controller's status API. Default: `APISIX_EC2_URL`, or its `listen` address.")
      .addOption(jsonOption())
      .addHelpText('after', CONTROLLER_HELP);

  program.commandsGroup('Inspect a running controller:');

  add('status', 'Show the controller and all upstreams, or one upstream in detail.', '', 'orders')
    .argument('[name]', NAME, parseName)
    .option('--check', 'Exit with 1 if any condition is critical or a warning, or a change is not in effect yet.')
    .action((name: string | undefined, { check = false }: { check?: boolean }) =>
      perform(async (context) => (await inspect()).status(context, name, check)),
    );

  add(
    'explain',
    'Say why each instance does or does not serve. It also finds near misses, such as a tag that differs only ' +
      'in case.',
    'orders',
    'orders i-0123456789abcdef0',
  )
    .argument('<name>', NAME, parseName)
    .argument('[instance]', 'Show only the instance with this id or address.', parseInstance)
    .action((name: string, instanceId: string | undefined) =>
      perform(async (context) => (await inspect()).explain(context, name, instanceId)),
    );

  add(
    'wait',
    'Wait until the latest declaration is in effect and has nodes.',
    'orders --strict --timeout 10m',
    'orders --strict --traffic --max-errors 0.5%',
  )
    .argument('<name>', NAME, parseName)
    .addOption(
      new Option('--timeout <duration>', 'Exit with 5 after this long, up to `24h`.')
        .argParser(parseTimeout)
        .default(300_000, '5m'),
    )
    .option(
      '--strict',
      'Also wait until every source has nodes, and no node is starting, being replaced, unhealthy or suspect.',
    )
    .option(
      '--traffic',
      'Also wait until requests show that no source or version fails more often than the others, and exit with 1 ' +
        'if one does. It implies `--strict`.',
    )
    .addOption(
      new Option(
        '--max-errors <percent>',
        "How far an error ratio may exceed the others', up to `50%`. It implies `--traffic`. Default: `1%`.",
      )
        .argParser(parseMargin)
        .implies({ traffic: true }),
    )
    .action((name: string, { timeout, strict, traffic, maxErrors }: WaitOptions & { timeout: number }) =>
      perform(async (context) =>
        (await import('./wait.js')).wait(context, name, { timeoutMs: timeout, strict, traffic, maxErrors }),
      ),
    );

  add('history', 'Show what changed, and why.', '', 'orders --since 2h', 'orders i-0123456789abcdef0')
    .argument('[name]', NAME, parseName)
    .argument('[instance]', 'Show only the instance with this id or address.', parseInstance)
    .option('--address <address>', 'Show only the instances that have or had this address.')
    .option('--kind <kinds>', 'Show only these kinds of event, such as `command,deploy`.')
    .option('--grep <text>', 'Show only events that contain this text, in any case.')
    .option('--since <time>', 'Start at this RFC 3339 time, or this long ago, such as `2h`.', parseSince)
    .option('--until <time>', 'End at this RFC 3339 time, or this long ago.', parseSince)
    .option('--before <id>', 'Show the events before those of an earlier call, which printed this id.', parseEventId)
    .option('--limit <count>', 'Show only this many of the latest events.', parseLimit, 1000)
    .action((name: string | undefined, instance: string | undefined, options: HistoryOptions) =>
      perform(async (context) => (await import('./history.js')).history(context, name, instance, options)),
    );

  program.commandsGroup('Change what it does:');
  const addOrder = (...args: Parameters<typeof add>): Command =>
    add(...args).option('--reason <text>', 'Record in the history why you gave the command.', parseReason);

  add(
    'refresh',
    'Read the declarations and list EC2 now. It exits with 1 unless the gateway then has the result.',
    '',
    'orders',
  )
    .argument('[name]', NAME, parseName)
    .action((name: string | undefined) => perform(async (context) => (await steer()).refresh(context, name)));

  for (const [kind, description] of [
    ['freeze', 'Stop changing an upstream, so that manual edits stay.'],
    ['unfreeze', 'Resume changes to a frozen upstream.'],
    ['approve', 'Let a deferred removal or deletion go ahead. It also ends a hand-over, even if no node is left.'],
  ] as const) {
    addOrder(kind, description, 'orders')
      .argument('<name>', NAME, parseName)
      .action((name: string, { reason }: { reason?: string }) =>
        perform(async (context) => (await steer()).command(context, name, { kind, reason })),
      );
  }

  for (const [kind, description] of [
    ['eject', 'Take an instance out at once. It stays out until `restore`, even if it was the last node.'],
    ['restore', 'Let an ejected, drained or retired instance back in.'],
  ] as const) {
    addOrder(kind, description, 'orders i-0123456789abcdef0')
      .argument('<name>', NAME, parseName)
      .argument('<instance>', "The instance's id or address.", parseInstance)
      .action((name: string, instanceId: string, { reason }: { reason?: string }) =>
        perform(async (context) => (await steer()).command(context, name, { kind, instanceId, reason })),
      );
  }

  addOrder(
    'drain',
    'Take an instance out safely, for a deploy in place. It waits until the floor allows the removal, and ' +
      'returns after the drain time. The instance stays out until `restore`, even if the command is interrupted.',
    'orders i-0123456789abcdef0',
  )
    .argument('<name>', NAME, parseName)
    .argument('<instance>', "The instance's id or address.", parseInstance)
    .addOption(
      new Option(
        '--timeout <duration>',
        'Cancel the drain and exit with 5 if the floor still needs the node after this long.',
      )
        .argParser(parseTimeout)
        .default(MAX_WAIT_MS, '15m'),
    )
    .action((name: string, instance: string, { reason, timeout }: { reason?: string; timeout: number }) =>
      perform(async (context) => (await steer()).drain(context, name, instance, { reason, timeoutMs: timeout })),
    );

  addOrder(
    'evacuate',
    'Take a zone out of every upstream whose floor allows it. This applies to later launches too.',
    'use1-az1 --for 2h',
    'use1-az1 --cancel',
  )
    .argument('<zone>', "The zone's id or name.", parseZone)
    .option('--for <duration>', 'End the evacuation after this long.', parseSpan)
    .addOption(new Option('--cancel', 'End the evacuation now.').conflicts('for'))
    .action((zone: string, options: EvacuateOptions) =>
      perform(async (context) => (await steer()).evacuate(context, zone, options)),
    );
}
