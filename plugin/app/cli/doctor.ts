/** `doctor`. It asks the gateway, AWS and etcd itself, changes nothing, and goes on past a failure to find them all. */
import { loadSettings } from '../../config/load.js';
import type { Settings } from '../../config/settings.js';
import { type Catalog, CatalogBuilder } from '../../declarations/catalog.js';
import { choose } from '../../declarations/choice.js';
import { count } from '../../lib/words.js';
import { checkAws } from './checks/aws.js';
import { type Check, failed, ok, skipped } from './checks/check.js';
import { checkEtcd } from './checks/etcd.js';
import { checkGateway } from './checks/gateway.js';
import type { Context } from './context.js';
import { EXIT, type ExitCode } from './exit.js';
import { type Terminal, type Tone, toned } from './terminal.js';

const TONES: Record<Check['verdict'], Tone> = { ok: 'good', warning: 'warn', failed: 'bad', skipped: 'faint' };

export async function doctor({ config, env, terminal, json }: Context): Promise<ExitCode> {
  const checks = await terminal.during('checking', examine(loadSettings(config, env)));
  const healthy = checks.every(({ verdict }) => verdict !== 'failed');
  if (json) terminal.json({ healthy, checks });
  else print(terminal, checks);
  return healthy ? EXIT.ok : EXIT.failed;
}

async function examine(settings: Settings): Promise<Check[]> {
  const { checks, resources } = await checkGateway(settings.gateway, settings.upstreams.length > 0);
  const catalog = new CatalogBuilder(settings).build(resources ?? []);
  const declarations = [...catalog.claims.values()].flatMap((claims) => choose(claims).declaration ?? []);
  // One after the other: loading the AWS SDK blocks for long enough to use up etcd's short deadline.
  const etcd = settings.etcd ? await checkEtcd(settings.etcd, settings.owner, resources?.[0]?.place) : [];
  const aws = await checkAws(settings, declarations);
  return [...checks, ...checkDeclarations(catalog, resources !== undefined), ...etcd, ...aws];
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
      ...(mend === null ? [] : [['', '', toned('strong', `mend: ${mend}`)]]),
    ]),
  );
  const amount = (wanted: Check['verdict']): number => checks.filter(({ verdict }) => verdict === wanted).length;
  terminal.line();
  terminal.line(`${count(amount('failed'), 'failure')}, ${count(amount('warning'), 'warning')}. Nothing was changed.`);
}
