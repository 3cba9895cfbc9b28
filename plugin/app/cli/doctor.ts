/**
 * The `doctor` command. It calls the gateway, AWS and etcd itself and changes nothing. It goes on after a failure, to
 * find them all.
 */
import { loadSettings } from '../../config/load.js';
import type { Settings } from '../../config/settings.js';
import { type Catalog, CatalogBuilder } from '../../declarations/catalog.js';
import { choose } from '../../declarations/choice.js';
import type { Declaration } from '../../declarations/declaration.js';
import { messageOf } from '../../lib/log.js';
import { count } from '../../lib/words.js';
import type { StoredUpstream } from '../../model/ports.js';
import type { ControllerStatus } from '../../model/status.js';
import { labelsOf, originalOf, ownership } from '../../planning/labels.js';
import { checkAws } from './checks/aws.js';
import { type Check, failed, ok, skipped, warning } from './checks/check.js';
import { checkEtcd } from './checks/etcd.js';
import { checkFeed, checkStateDir } from './checks/feed.js';
import { checkGateway } from './checks/gateway.js';
import { checkLink } from './checks/link.js';
import { checkStateUrl } from './checks/s3.js';
import { checkCloudWatch, checkTraffic } from './checks/traffic.js';
import { connect } from './connect.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { type Terminal, type Tone, toned } from './terminal.js';

const STATUS_TIMEOUT_MS = 5000;
const TONES: Record<Check['verdict'], Tone> = { ok: 'good', warning: 'warn', failed: 'bad', skipped: 'faint' };

export async function doctor(context: Context): Promise<ExitCode> {
  const { config, env, terminal, json } = context;
  const checks = await terminal.during('checking', examine(loadSettings(config, env), context));
  const healthy = checks.every(({ verdict }) => verdict !== 'failed');
  if (json) terminal.json({ healthy, checks });
  else print(terminal, checks);
  return healthy ? EXIT.ok : EXIT.failed;
}

async function examine(settings: Settings, context: Context): Promise<Check[]> {
  const { gateway, stateLocation, stateDir = '' } = settings;
  const report = gateway && (await checkGateway(gateway, settings.upstreams.length > 0));
  const { resources = [], upstreams = [] } = report?.contents ?? {};
  const catalog = new CatalogBuilder(settings).build(resources);
  const declarations = [...catalog.claims.values()].flatMap((claims) => choose(claims).declaration ?? []);
  const checks = [...(report?.checks ?? [])];
  const status = await statusOf(context);
  if (gateway && report) {
    for (const url of report.working) {
      checks.push(
        ...(await checkLink(gateway, url, {
          declarations,
          upstreams,
          isControllerRunning: !(status instanceof Error),
        })),
      );
    }
  } else {
    checks.push(
      ...(await (stateLocation ? checkStateUrl(stateLocation, settings.aws) : checkStateDir(stateDir))),
      ...checkFeed(status, (settings.readKey ?? settings.gatewayKey) !== undefined),
    );
  }
  checks.push(checkTraffic(settings, status), ...checkCloudWatch(settings, declarations));
  checks.push(...checkDeclarations(catalog, !report || report.contents !== undefined), ...checkHints(declarations));
  checks.push(
    ...checkCopies(
      upstreams.filter(({ id }) => !catalog.claims.has(id)),
      settings.owner,
    ),
  );
  // These run in sequence, because loading the AWS SDK blocks for long enough to use up etcd's short deadline.
  const etcd = settings.etcd ? await checkEtcd(settings.etcd, settings.owner, resources[0]?.place) : [];
  return [...checks, ...etcd, ...(await checkAws(settings, declarations))];
}

/** `doctor` is also run before the first start, so a controller that does not answer is no failure. */
async function statusOf(context: Context): Promise<ControllerStatus | Error> {
  try {
    const signal = AbortSignal.timeout(STATUS_TIMEOUT_MS);
    return await connect(context).status({ signal });
  } catch (error) {
    return new Error(messageOf(error));
  }
}

function checkHints(declarations: readonly Declaration[]): Check[] {
  const mend = 'Correct the declaration, unless this is meant.';
  return declarations.flatMap(({ name, warnings }) =>
    warnings.map((each) => warning('declarations', `${name}: ${each}`, mend)),
  );
}

function checkCopies(undeclared: readonly StoredUpstream[], owner: string): Check[] {
  return undeclared.flatMap(({ id, value }) => {
    const original = ownership(labelsOf(value), owner) === 'ours' && originalOf(labelsOf(value), id);
    if (!original) return [];
    const mend = `Use ${original} itself, and delete the copy. \`adc dump\` and \`sync\` make such copies.`;
    return warning('upstreams', `upstreams/${id} is a copy of ${original}, and its nodes are never updated`, mend);
  });
}

function checkDeclarations({ claims, problems }: Catalog, scanned: boolean): Check[] {
  const objections = [...claims].flatMap(([upstreamId, rivals]) => {
    const { places, objections } = choose(rivals);
    const beside = places.length === 0 ? '' : ` (it is also declared by ${places.join(', ')})`;
    return objections.map((objection) => `${upstreamId}: ${objection}${beside}`);
  });
  const mend = 'Correct the declaration. Those that share a name must be identical.';
  const failures = [...problems, ...objections].map((problem) => failed('declarations', problem, mend));
  if (!scanned) return [...failures, skipped('declarations', "the gateway's could not be read")];
  return failures.length > 0 ? failures : [ok('declarations', `${count(claims.size, 'upstream')} declared`)];
}

function print(terminal: Terminal, checks: readonly Check[]): void {
  terminal.table(
    checks.flatMap(({ check, verdict, message, mend }) => [
      [toned(TONES[verdict], verdict), check, message],
      ...(mend === null ? [] : [['', '', toned('strong', `fix: ${mend}`)]]),
    ]),
  );
  const amount = (wanted: Check['verdict']): number => checks.filter(({ verdict }) => verdict === wanted).length;
  terminal.line();
  terminal.line(`${count(amount('failed'), 'failure')}, ${count(amount('warning'), 'warning')}. Nothing was changed.`);
}
