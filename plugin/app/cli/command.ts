/** What the definitions of all commands share. */
import { type Command, Option } from 'commander';
import type { Context } from './context.js';
import type { ExitCode } from './exit.js';

export type Perform = (work: (context: Context) => ExitCode | Promise<ExitCode>) => Promise<void>;

export function addCommand(program: Command, name: string, description: string, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  apisix-ec2 ${name} ${example}`.trimEnd());
  return program
    .command(name)
    .description(description)
    .addHelpText('after', `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.join('\n')}`);
}

export const configOption = (): Option =>
  new Option('-c, --config <file>', "the controller's file (default: $APISIX_EC2_CONFIG)");
export const jsonOption = (): Option => new Option('--json', 'print JSON');
