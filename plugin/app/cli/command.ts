/** What the definitions of all commands share. */
import { type Command, Option } from 'commander';
import type { Context } from './context.js';
import type { ExitCode } from './exit.js';

export type Perform = (work: (context: Context) => ExitCode | Promise<ExitCode>) => Promise<void>;

/** The description becomes docs/reference/commands.md too. Its first sentence is shown in the list of commands. */
export function addCommand(program: Command, name: string, description: string, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  apisix-ec2 ${name} ${example}`.trimEnd());
  return program
    .command(name)
    .summary(description.replace(/\. .*/, '.'))
    .description(description)
    .addHelpText('after', `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.join('\n')}`);
}

export const configOption = (): Option =>
  new Option('-c, --config <file>', "The controller's file. Default: `APISIX_EC2_CONFIG`.");
export const jsonOption = (): Option => new Option('--json', 'Print one JSON document on stdout.');
