/**
 * Every condition that the controller can report, with what it means and what to do about it. The controller alone
 * decides which of them hold. The page, the command line, the metrics and the docs only show them.
 */
import type { Reason } from './reasons.js';

/**
 * Worst first. `critical`: requests fail, or are about to. `warning`: requests succeed, but something needs fixing.
 * `info`: a change is under way, an operator's order is in effect, or something is not known.
 */
export const SEVERITIES = ['critical', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface ConditionKind {
  /** Where a condition can be milder than this, `meaning` says when. */
  readonly severity: Severity;
  readonly meaning: string;
  readonly advice: string;
  /**
   * The arguments of a command that helps. At its end, NAME stands for the upstream, and SUBJECT for the condition's
   * subject.
   */
  readonly command?: string;
  /** It does no harm, but the gateway does not serve what is declared yet, so `status --check` fails. */
  readonly isUnfinished?: true;
}

function kindOf(severity: Severity): (meaning: string, advice: string, command?: string) => ConditionKind {
  return (meaning, advice, command) => ({ severity, meaning, advice, command });
}
const [critical, warning, info] = [kindOf('critical'), kindOf('warning'), kindOf('info')];
const unfinished: typeof info = (...words) => ({ ...info(...words), isUnfinished: true });

/** Conditions of one severity are listed in the order of these tables. */
export const UPSTREAM_CONDITIONS = {
  NoMatchingInstances: critical(
    'The listing succeeded and no instance can serve, so requests get 503. It is a warning while an upstream that is to be adopted still has its own nodes.',
    "Check the region, the account, the tags' case, and the port and weight tags. If the declaration was just changed, put the old one back.",
    'explain NAME',
  ),
  NotReady: critical(
    'Instances match, but none is running, ready and in service yet, so requests get 503. It is a warning while an upstream that is to be adopted still has its own nodes.',
    "Read each probe's error. If all time out, check that the security group lets the controller in.",
    'explain NAME',
  ),
  NoNodes: critical(
    'The gateway has no node for this upstream, so requests get 503.',
    "Fix the upstream's other conditions, which keep its nodes from being found or written.",
    'explain NAME',
  ),
  Unhealthy: critical(
    'Nodes that fail their health check have taken the upstream under its floor, or still get requests because it cannot be changed.',
    'Fix or replace the instances. If requests succeed while every probe fails, check that the security group lets the controller in.',
    'status NAME',
  ),
  RequestsFailing: critical(
    'The gateways report that at least a quarter of the requests of the last minute failed. From 5%, it is a warning.',
    'If no suspect is named, all nodes fail alike: look at the latest deploy, and at what they all depend on.',
    'status NAME',
  ),
  StrayNodes: critical(
    'The gateway still sends requests to instances that have stopped, are being terminated or were ejected, because the upstream cannot be changed.',
    "Fix the upstream's other conditions. If it is frozen, eject those instances or unfreeze it.",
    'explain NAME',
  ),
  WriteRefused: critical(
    'The gateway refuses the document that the controller writes.',
    'Fix what the message names, and then retry at once.',
    'refresh NAME',
  ),
  Stale: critical(
    'There has been no good listing for 15 minutes, so dead nodes may still get requests, and new instances get none.',
    'Restore access to AWS. Until then, eject the instances that you know to be dead.',
    'doctor',
  ),
  Degraded: warning(
    'A node, a zone, a source or a version fails far more requests than the rest of the upstream.',
    'Eject the node, evacuate the zone, or roll the source or version back.',
    'status NAME',
  ),
  UnhealthyNodes: warning(
    'Some nodes fail their health check, and enough others pass it.',
    "Read each node's last answer, and fix or replace the instance.",
    'status NAME',
  ),
  ProbesFailing: warning(
    'Instances are kept out because they fail their first probe. They have run for over 5 minutes, or they outnumber the nodes that serve, by more than a scale-out to four times the size would.',
    "Read each probe's error. If the instances are of a new version, roll it back.",
    'explain NAME',
  ),
  UnusableInstances: warning(
    'Running instances match, but are kept out because they have no address of the declared type, or a bad port or weight tag.',
    'Fix the tags, or address_type.',
    'explain NAME',
  ),
  EmptySource: warning(
    'A source has no node, so other sources get its requests. It is only info for a fallback, or for a source beside others of its priority without shares, while no instance of it runs.',
    'Launch its instances or fix its selector. If it is meant to be empty, set its share to 0.',
    'explain NAME',
  ),
  UnderFloor: warning(
    'The upstream has fewer nodes than min_ready asks for. It is only info while just the percent is missed, and enough instances are on their way, as in a scale-out.',
    'Add instances, or lower min_ready.',
    'explain NAME',
  ),
  GatewayError: warning(
    'The upstream cannot be read or written, so the gateway goes on serving the nodes that it has.',
    'Check the Admin API and its etcd, or in discovery mode the store. The controller retries each second.',
    'doctor',
  ),
  InternalError: warning(
    'The controller met a bug of its own. The nodes stay, and it tries again.',
    'Report the stack from the log. Undoing the last edit, or a restart, may get round it.',
  ),
  CredentialError: warning(
    'No AWS credentials were found, AWS refused them, or a role could not be assumed. The nodes stay, dead ones too.',
    'Check the credentials, the trust policy and external_id.',
    'doctor',
  ),
  AuthorizationError: warning(
    'IAM denies a call, or the region is not enabled. The nodes stay, dead ones too.',
    'Add the permission that the message names, or look for a service control policy that denies it.',
    'doctor',
  ),
  Throttled: warning(
    "AWS's rate limit, or the controller's own, stopped a listing. The nodes stay, dead ones too.",
    'Raise aws.rate_share if the limit is ours. Otherwise find the busy caller in CloudTrail, or raise refresh_interval.',
  ),
  DiscoveryError: warning(
    'A listing failed because of an outage, a timeout or a filter that AWS refuses. The nodes stay, dead ones too.',
    'Fix the filter if the message names one. Otherwise the controller retries by itself.',
    'doctor',
  ),
  ListingLate: warning(
    'No listing has failed, but the last one is more than two refresh intervals old.',
    'Raise aws.rate_share or refresh_interval, since listings are probably waiting for the rate limit.',
    'refresh NAME',
  ),
  Invalid: warning(
    'No valid declaration of the name remains. The last valid one stays in effect until the controller restarts.',
    'Fix the field that the message names, before the controller restarts.',
  ),
  Conflict: warning(
    'Several places declare the name differently, or someone else keeps overwriting the upstream.',
    'Make the declarations the same, or stop the other writer, such as Terraform, ADC or a second controller.',
  ),
  NotOwned: warning(
    "An upstream with this id exists without the controller's labels, so it is never written.",
    'Delete it, adopt it, or use another name. If an edit dropped the labels, put them back.',
  ),
  Stalled: warning(
    'A hand-over has lasted 5 minutes. The old nodes still serve, but nothing replaces one that dies.',
    'Fix or undo the edit. Approve it only if the old nodes should go even though their successors are not ready.',
    'explain NAME',
  ),
  RemovalHeld: warning(
    'Nodes went missing from a listing and no lookup confirms it, or most declarations vanished at once.',
    'If they should go, approve that. Otherwise fix the tags, or put the declarations back.',
    'approve NAME',
  ),
  Frozen: warning(
    'An operator froze the upstream, so it does not follow the fleet, and sick nodes are not demoted.',
    'Unfreeze it once your manual changes are no longer needed.',
    'unfreeze NAME',
  ),
  InUse: warning(
    'Nothing declares the upstream, but a route still uses it. Its nodes no longer follow the fleet.',
    "Declare it in the controller's file, or move that route.",
  ),
  DeclarerSilent: warning(
    'Only gateways that have fallen silent declare the upstream, so its declaration may be out of date.',
    'Bring the gateways back. If they are gone for good, approve the deletion.',
    'approve NAME',
  ),
  EvacuationIncomplete: warning(
    'The upstream keeps nodes in an evacuated zone, because its floor needs them or it cannot be changed.',
    'Add capacity in other zones, lower min_ready, or eject the instances. If the zone has recovered, cancel the evacuation.',
    'evacuate --cancel SUBJECT',
  ),
  CloudWatchFailing: warning(
    'Figures do not reach CloudWatch, so the alarms and scaling policies that use them have no data.',
    'Fix what the message names.',
    'doctor',
  ),
  Pending: unfinished('A first answer about a new or changed declaration is on its way.', 'Wait.', 'wait NAME'),
  HandingOver: unfinished(
    'After an edit, the old nodes serve until their successors meet the floor.',
    'Keep the old instances running until it has ended.',
    'wait NAME',
  ),
  Syncing: unfinished('The gateways do not have the latest change yet.', 'Wait.', 'wait NAME'),
  Undeclared: unfinished(
    'Nothing declares the upstream, and it will be deleted in 60 s.',
    'To keep it, declare it again or freeze it.',
  ),
  Starting: info('Instances are on their way in, or nodes have not been probed yet.', 'Wait.', 'explain NAME'),
  Evacuated: info(
    "An operator has evacuated a zone, and the upstream's instances there get no requests.",
    'Cancel the evacuation once the zone has recovered.',
    'evacuate --cancel SUBJECT',
  ),
  Ejected: info(
    'An operator has ejected or drained an instance.',
    'Restore it once it is fixed.',
    'restore NAME SUBJECT',
  ),
  EjectedGone: info(
    'An instance that an operator ejected or drained no longer exists.',
    'Nothing is needed, since the order is dropped with the next write. Restoring the instance drops it now.',
    'restore NAME SUBJECT',
  ),
  Advisory: info(
    'The declaration is valid, but may not do what its author meant.',
    'Read the message, and change the declaration if it applies.',
  ),
} satisfies Record<Exclude<Reason, 'Discovered'>, ConditionKind> & Record<string, ConditionKind>;

export const CONTROLLER_CONDITIONS = {
  GatewayUnreadable: critical(
    'The controller cannot read the Admin API, or in discovery mode its store, so no upstream follows its fleet.',
    'Check the Admin API, its key and its etcd, or the store.',
    'doctor',
  ),
  NoGatewayPolls: critical(
    'No gateway polls the feed any more, so their nodes do not follow the fleet. It is only info in the first 2 minutes of a controller that none has polled yet.',
    "Read a gateway's error log, and check the controllers in its plugin_attr.",
  ),
  GatewayLagging: critical(
    'A gateway polls the feed, but has not applied a change for over 30 s, so it serves older nodes.',
    "Read that gateway's error log.",
  ),
  GatewayKeyRefused: critical(
    'Gateways call with a wrong key, so they get no changes.',
    "Set key in their plugin_attr to the controller's gateway_key or read_key.",
  ),
  GatewaySilent: warning(
    'A gateway has stopped polling the feed or reporting its traffic. Since it may have been removed on purpose, this is only info after 5 minutes, or once a new gateway has taken its place. It ends after an hour.',
    'If that gateway still runs, read its error log: it may be serving older nodes.',
  ),
  GatewayProblem: warning('A gateway says that it has a problem with the feed.', "Read that gateway's error log."),
  HookFailing: warning(
    "Calls for a lifecycle hook fail, so instances wait until the hook's timeout.",
    "Check the controller's permissions for lifecycle hooks.",
    'doctor',
  ),
  DrainWaiting: warning(
    'A drain has waited 10 minutes for a successor. At max_wait, its node leaves without one.',
    'Find out why the new instances do not join the upstream.',
    'status',
  ),
  QueueFailing: warning(
    'The event queue cannot be polled, so Spot warnings are missed, and other changes wait for the next refresh.',
    "Check the queue's URL and permissions.",
    'doctor',
  ),
  ConfigRefused: warning(
    "The controller's file was refused. An earlier version stays in effect, and a restart would fail.",
    'Fix what the message names, and run validate on the file.',
  ),
  UnusableResource: warning(
    "A declaration has no usable name, a key in the gateway's store cannot be read, or an upstream is a copy of one of ours.",
    'Fix or delete the resource that the message names.',
  ),
  TrafficNotMeasured: warning(
    'There is a gateway_key, but no gateway reports its traffic, so nothing finds a node that fails real requests. It is only info in the first 2 minutes of a controller that none has reported to yet.',
    "Check that key in each gateway's plugin_attr is the gateway_key, and that the gateway has this release's Lua.",
    'doctor',
  ),
  HistoryFailing: warning(
    'The history cannot be stored. Upstreams still follow their fleets. It is only info if damaged lines were skipped, and new events are stored.',
    'Check the room and the permissions of the place that the message names, which is in state_dir, etcd or S3.',
  ),
  RecentBug: warning(
    'The controller has met a bug of its own in the last 15 minutes.',
    'Report the stack from the log.',
  ),
  Scanning: unfinished('The controller has not read all declarations and upstreams yet.', 'Wait.'),
  HookAbandoned: info(
    'In the last 15 minutes, a new instance did not pass its probes in time, or a drain could not be finished.',
    'Read why in the history. If a new version is at fault, cancel the instance refresh.',
    'history',
  ),
  ZoneEvacuated: info(
    'An operator has taken a zone out of every upstream.',
    'Cancel the evacuation once the zone has recovered.',
    'evacuate --cancel SUBJECT',
  ),
} satisfies Record<string, ConditionKind>;

const CONDITIONS = { ...UPSTREAM_CONDITIONS, ...CONTROLLER_CONDITIONS };
export type ConditionReason = keyof typeof CONDITIONS;

/** What the controller has found to hold at one moment. It becomes a condition once its start is known. */
export interface Finding {
  readonly reason: ConditionReason;
  readonly message: string;
  /** Tells apart the conditions of one reason: a source, an instance, a zone, a hook or a gateway. */
  readonly subject?: string | undefined;
  /** Set where it is milder than its reason's. */
  readonly severity?: Severity | undefined;
  /** By the wall clock. Set where the fact has a time of its own. */
  readonly since?: number | undefined;
}

interface Named {
  readonly reason: ConditionReason;
  readonly severity: Severity;
  readonly subject: string | null;
}

/** `undefined` for a reason that only a newer controller knows. */
export function kindOfCondition(reason: string): ConditionKind | undefined {
  return Object.hasOwn(CONDITIONS, reason) ? CONDITIONS[reason as ConditionReason] : undefined;
}

export function severityOf({ reason, severity }: Finding): Severity {
  return severity ?? CONDITIONS[reason].severity;
}

const REASONS = Object.keys(CONDITIONS);

export function worstFirst(a: Named, b: Named): number {
  const bySeverity = SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
  return bySeverity || REASONS.indexOf(a.reason) - REASONS.indexOf(b.reason);
}

/** Whether `status --check` fails while this condition holds. */
export function failsCheck({ reason, severity }: Named): boolean {
  return severity !== 'info' || kindOfCondition(reason)?.isUnfinished === true;
}

/** The whole command line that helps with a condition. `name` is the upstream's. */
export function commandFor({ reason, subject }: Named, name = ''): string | undefined {
  const template = kindOfCondition(reason)?.command;
  return template && commandLine(template, name, subject ?? '');
}

/** Fills in a template such as `eject NAME SUBJECT`. The result is safe to paste into a shell, whatever the two are. */
export function commandLine(template: string, name: string, subject = ''): string {
  const words = template.split(' ');
  const fixed = words.filter((word) => word !== 'NAME' && word !== 'SUBJECT');
  const operands = words.slice(fixed.length).map((word) => (word === 'NAME' ? name : subject));
  const quoted = operands.map((word) => (/^[\w.:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  const separator = operands.some((word) => word.startsWith('-')) ? ['--'] : [];
  return ['apisix-ec2', ...fixed, ...separator, ...quoted].join(' ');
}
