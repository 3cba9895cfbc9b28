/** The command line of `import`. */
import { type Command, InvalidArgumentError } from 'commander';
import { parseName } from './arguments.js';
import { addCommand, configOption, jsonOption, type Perform } from './command.js';
import type { ImportOptions } from './import.js';

function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${min} to ${max}.`);
  };
}

export function addImportCommand(program: Command, perform: Perform): void {
  addCommand(
    program,
    'import',
    "Print a load balancer's rules as routes and declarations. The output is ADC's YAML, or with `--json`, " +
      'routes for the Admin API. It changes nothing, and exits with 1 if a rule cannot be carried over.',
    [
      'shop > shop.yaml',
      'shop --json --keep 90 --via internal-shop-1.us-east-1.elb.amazonaws.com:80',
      '--from saved/*.json',
    ],
  )
    .argument('[load-balancer]', "The load balancer's name or ARN.", parseName)
    .option('--from <file...>', "Read the AWS CLI's saved output instead of calling AWS.")
    .option('--listener <port>', 'Import only the listener on this port.', wholeNumber(1, 65_535))
    .option(
      '--keep <percent>',
      'Keep sending this percentage of requests through the load balancer.',
      wholeNumber(0, 100),
    )
    .option('--via <host:port>', "The load balancer's address, for `--keep`.")
    .option('--credentials <name>', 'Use this entry under `credentials`, and name it in the declarations.')
    .addOption(configOption())
    .addOption(jsonOption())
    .action((wanted: string | undefined, options: ImportOptions) =>
      perform(async (context) => (await import('./import.js')).importLoadBalancer(context, wanted, options)),
    );
}
