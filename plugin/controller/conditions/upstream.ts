/** Finds every condition of one upstream. Unlike its `reason`, no finding hides another. */
import { wallTime } from '../../lib/clock.js';
import { count, percent } from '../../lib/words.js';
import type { Finding } from '../../model/conditions.js';
import type { Plan } from '../../planning/plan.js';
import type { View } from '../../sync/view.js';
import { suspectOf } from '../../traffic/words.js';
import { isFresh, isSynced, type Surroundings, UNHEARD } from '../report.js';
import { cannotBeWritten, nodeFindings, servingNodes } from './nodes.js';
import { sourceFindings } from './sources.js';
import { findingsOf } from './words.js';

/** A listing that is this old is `Stale`. */
const STALE_MS = 15 * 60_000;
/** The error ratios from which requests are reported as failing. Fewer errors than this in a minute may be chance. */
const FAILING = { warning: 0.05, critical: 0.25, errors: 10 };

export function upstreamFindings(view: View, around: Surroundings): Finding[] {
  const { plan, summary, trouble } = view;
  const findings = [summary, trouble ?? summary].flatMap(({ reason, message }): Finding | [] =>
    reason === 'Discovered' ? [] : { reason, message },
  );
  if (plan === undefined || plan.reason === 'NotOwned') return findings;
  return [
    ...[...findings, ...troublesOf(view, plan)].map((finding) => whileAdopting(finding, view)),
    ...nodeFindings(view, plan, around),
    ...sourceFindings(view, plan, around),
    ...listingFindings(view, around),
    ...syncFindings(view, plan, around),
    ...suspectFindings(view, around),
    ...requestFindings(around),
    ...findingsOf('Advisory', plan.advisories),
    ...findingsOf('CloudWatchFailing', around.warnings),
  ];
}

function isEmptiness({ reason }: Finding): boolean {
  return reason === 'NoMatchingInstances' || reason === 'NotReady';
}

/** Gives the plan's troubles. It also reports a lack of nodes, if none of those troubles does. */
function troublesOf(view: View, plan: Plan): Finding[] {
  const { reason, message } = plan;
  // While first answers are on their way, it is not known yet that no instance can serve.
  const troubles: Finding[] = plan.troubles.filter(
    (trouble) => trouble.reason !== 'Unhealthy' && !(reason === 'Pending' && isEmptiness(trouble)),
  );
  if (view.trouble && (reason === 'Undeclared' || reason === 'Frozen')) troubles.push({ reason, message });
  const isInUse = view.claims.length > 0 || view.summary.reason === 'InUse';
  if (isInUse && reason !== 'Pending' && !troubles.some(isEmptiness) && servingNodes(view).length === 0) {
    troubles.push({ reason: 'NoNodes', message: 'the gateway has no node, so requests get 503' });
  }
  return troubles;
}

/** Until an upstream is adopted, its own nodes take the requests. */
function whileAdopting(finding: Finding, { isOurs, stored }: View): Finding {
  return isEmptiness(finding) && !isOurs && stored?.nodes.length ? { ...finding, severity: 'warning' } : finding;
}

function listingFindings({ inherited }: View, around: Surroundings): Finding[] {
  const { clock, sources, startedAt } = around;
  const late = sources.filter((source) => source.failure || !isFresh(source, around));
  // The nodes that an earlier process left are at least as old as this process.
  const unlistedSince = inherited?.nodes.length ? startedAt : Infinity;
  const oldest = Math.min(...late.map(({ listedAt = unlistedSince }) => listedAt));
  const since = wallTime(clock, oldest);
  if (clock.now() - oldest >= STALE_MS) {
    return [
      { reason: 'Stale', message: `there has been no good listing for over ${STALE_MS / 60_000} minutes`, since },
    ];
  }
  const isUnexplained = late.some(({ listedAt, failure }) => listedAt !== undefined && !failure);
  return isUnexplained ? [{ reason: 'ListingLate', message: 'the next listing is overdue', since }] : [];
}

function syncFindings(view: View, plan: Plan, around: Surroundings): Finding[] {
  const findings: Finding[] = around.isUnheard ? [{ reason: 'DeclarerSilent', message: UNHEARD }] : [];
  const isExplained = cannotBeWritten(view) || view.choice.isInvalid || plan.reason === 'Pending';
  if (isExplained || isSynced(view, around)) return findings;
  const isAdopting = !plan.built && !view.isOurs && view.stored !== undefined;
  const message = isAdopting ? 'it has not been adopted yet' : 'the gateways do not have the latest change yet';
  return [...findings, { reason: 'Syncing', message }];
}

function suspectFindings({ stored }: View, { traffic }: Surroundings): Finding[] {
  const messages = traffic?.suspects.map((standing) => suspectOf(standing).message) ?? [];
  // After a restart, nodes can be demoted as outliers though their suspect is forgotten.
  const demoted = stored?.nodes.filter(({ demotion }) => demotion?.cause === 'outlier').length ?? 0;
  if (messages.length === 0 && demoted > 0) messages.push(`${count(demoted, 'node')} demoted for failing requests`);
  return findingsOf('Degraded', messages);
}

/** A fault that hits all nodes alike makes no suspect, so the upstream's own error ratio is judged too. */
function requestFindings({ traffic, span }: Surroundings): Finding[] {
  if (traffic === undefined || span === undefined) return [];
  const { requests_per_second: rate, error_ratio } = traffic.figures(span);
  const ratio = error_ratio ?? 0;
  if (ratio < FAILING.warning || ratio * rate * Math.min(60, span.to - span.from) < FAILING.errors) return [];
  const message = `${percent(ratio)} of the requests of the last minute failed`;
  return [{ reason: 'RequestsFailing', message, severity: ratio < FAILING.critical ? 'warning' : undefined }];
}
