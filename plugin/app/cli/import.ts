/** The `import` command. The routes go to stdout, and everything that a person must read goes to stderr. */
import { loadSettings } from '../../config/load.js';
import { DEFAULT_AWS } from '../../config/resolve.js';
import { checkDeclaration } from '../../declarations/check.js';
import { usesTls } from '../../declarations/probes.js';
import { forAdc, forAdminApi } from '../../import/formats.js';
import { hookAdvice } from '../../import/hooks.js';
import { readSaved } from '../../import/saved.js';
import { type Imported, translate } from '../../import/translate.js';
import { systemClock } from '../../lib/clock.js';
import { count } from '../../lib/words.js';
import { type LoadBalancer, partsOfArn } from '../../model/load-balancer.js';
import type { Context } from './context.js';
import { CliError, EXIT, type ExitCode } from './exit.js';

export interface ImportOptions {
  readonly from?: readonly string[];
  readonly listener?: number;
  readonly keep?: number;
  readonly via?: string;
  readonly credentials?: string;
}

const usage = (message: string): CliError => new CliError('usage', EXIT.usage, message);

export async function importLoadBalancer(
  context: Context,
  wanted: string | undefined,
  { from, listener, keep, via, credentials }: ImportOptions,
): Promise<ExitCode> {
  const { terminal } = context;
  if ((keep === undefined) !== (via === undefined)) throw usage('give both --keep and --via, or neither');
  if (via !== undefined && !(/:\d+$/.test(via) && checkDeclaration({ name: 'via', nodes: [via] }, 'route').ok)) {
    throw usage('--via: expected a host and a port, such as shop.example.com:80');
  }
  const whole = from ? readSaved(from, wanted) : await readFromAws(context, wanted, credentials);
  const listeners = whole.listeners.filter(({ Port }) => listener === undefined || Port === listener);
  if (listeners.length === 0) {
    throw usage(`the load balancer has no listener${listener === undefined ? '' : ` on port ${listener}`}`);
  }
  const balancer = { ...whole, listeners };
  const kept = keep === undefined || via === undefined ? undefined : { percent: keep, address: via };
  const imported = translate(balancer, { credentials, kept });
  if (via !== undefined) requireSameProtocol(imported, whole, via);

  if (context.json) terminal.json(forAdminApi(imported));
  else for (const line of forAdc(imported).split('\n').slice(0, -1)) terminal.line(line);
  for (const line of hookAdvice(balancer, imported.groups, credentials)) terminal.note(line);
  for (const note of imported.notes) terminal.note(`note: ${note}`);
  for (const refusal of imported.refusals) terminal.note(`not imported: ${refusal}`);
  const made = count(imported.routes.length + imported.streams.length, 'route');
  const missing = imported.refusals.length;
  terminal.note(
    `${made}${missing > 0 ? `; ${count(missing, 'rule')} could not be imported` : ''}. Nothing was changed.`,
  );
  return missing > 0 ? EXIT.failed : EXIT.ok;
}

/** The load balancer becomes a node like any other, so it is sent the protocol that the targets speak. */
function requireSameProtocol({ routes }: Imported, { listeners }: LoadBalancer, via: string): void {
  const protocol = listeners.find(({ Port }) => via.endsWith(`:${Port}`))?.Protocol;
  for (const { declaration } of routes) {
    if (!protocol || !declaration || usesTls(declaration.upstream ?? {}) === (protocol === 'HTTPS')) continue;
    throw usage(
      `--via: that listener speaks ${protocol}, and the targets of ${declaration.name} do not; see docs/migration.md`,
    );
  }
}

async function readFromAws(
  { config, env, terminal }: Context,
  wanted: string | undefined,
  credentials: string | undefined,
): Promise<LoadBalancer> {
  if (wanted === undefined)
    throw usage("give a load balancer's name or ARN, or --from with the AWS CLI's saved output");
  const settings = config === undefined ? undefined : loadSettings(config, env);
  const region = partsOfArn(wanted).region ?? settings?.region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION);
  if (!region) throw usage("no region; set AWS_REGION, or give the load balancer's ARN");
  if (credentials !== undefined && !settings?.aws.credentials.has(credentials)) {
    throw usage(`--credentials: give --config with a file that has credentials named ${credentials}`);
  }
  const { AwsCloud } = await import('../../adapters/aws/index.js');
  const cloud = new AwsCloud(settings?.aws ?? DEFAULT_AWS, { clock: systemClock, observe: () => {} });
  const reading = cloud.describeLoadBalancer({ region, credentials }, wanted);
  return terminal.during('reading the load balancer', reading).finally(() => cloud.close());
}
