/** Auto Scaling, read from the inventory: a group is the instances that name it, and what was set for it. */
import {
  type Changes,
  DEFAULT_ACCOUNT,
  DEFAULT_REGION,
  type Inventory,
  type Machine,
  type Place,
} from './inventory.js';
import { type Body, type Call, element, list, queryReply, Refusal, text } from './wire.js';

const NAMESPACE = 'http://autoscaling.amazonaws.com/doc/2011-01-01/';

export type HookResult = 'CONTINUE' | 'ABANDON';

export interface Hook {
  readonly name: string;
  readonly on: 'launch' | 'terminate';
  /** Default: 3,600. */
  readonly heartbeatSeconds?: number;
  /** Default: ABANDON. */
  readonly defaultResult?: HookResult;
}

export interface Group extends Partial<Place> {
  /** Default: as many as are in service or coming into it, so that whatever leaves has no replacement. */
  readonly desired?: number;
  readonly hooks?: readonly Hook[];
  /** The status of its latest instance refresh, such as InProgress or Successful. */
  readonly refresh?: string;
}

const TERMINATING = { lifecycle: 'Terminating:Proceed', state: 'shutting-down' };

/** What each answer does to an instance in each state in which a hook can hold it. */
const OUTCOMES = {
  'Pending:Wait': { CONTINUE: { lifecycle: 'InService' }, ABANDON: TERMINATING },
  'Terminating:Wait': { CONTINUE: TERMINATING, ABANDON: TERMINATING },
  'ReplacingRootVolume:Wait': { CONTINUE: { lifecycle: 'ReplacingRootVolume:Proceed' }, ABANDON: TERMINATING },
} satisfies Record<string, Record<HookResult, Changes>>;

interface Hold {
  readonly hook: string;
  readonly lifecycle: keyof typeof OUTCOMES;
  readonly release: (result: HookResult) => void;
}

const invalid = (message: string): Refusal => new Refusal(400, 'ValidationError', message);

function memberXml({ id, zone, type, lifecycle }: Machine): string {
  return (
    `${element('InstanceId', id)}${element('InstanceType', type)}${element('AvailabilityZone', zone)}` +
    `${element('LifecycleState', lifecycle)}<ProtectedFromScaleIn>false</ProtectedFromScaleIn>`
  );
}

function pageOf<Item>(call: Call, name: string, items: Item[], most: number, render: (item: Item) => string): Body {
  const size = Number(text(call, 'MaxRecords') ?? 50);
  if (!(size >= 1 && size <= most)) throw invalid(`MaxRecords must be between 1 and ${most}`);
  const from = Number(text(call, 'NextToken') ?? 0);
  if (!Number.isInteger(from)) throw new Refusal(400, 'InvalidNextToken', 'The token is invalid.');
  const members = items.slice(from, from + size).map((item) => `<member>${render(item)}</member>`);
  const token = element('NextToken', from + size < items.length ? from + size : undefined);
  return queryReply(call, NAMESPACE, `<${name}>${members.join('')}</${name}>${token}`);
}

function hookXml(group: string, { name, on, heartbeatSeconds = 3600, defaultResult = 'ABANDON' }: Hook): string {
  return (
    `<member>${element('LifecycleHookName', name)}${element('AutoScalingGroupName', group)}` +
    `${element('LifecycleTransition', `autoscaling:EC2_INSTANCE_${on === 'launch' ? 'LAUNCHING' : 'TERMINATING'}`)}` +
    `${element('HeartbeatTimeout', heartbeatSeconds)}${element('DefaultResult', defaultResult)}` +
    `${element('GlobalTimeout', Math.min(48 * 3600, 100 * heartbeatSeconds))}</member>`
  );
}

export class AutoScaling {
  readonly groups = new Map<string, Group>();
  readonly #inventory: Inventory;
  /** By instance id. */
  readonly #held = new Map<string, Hold>();

  constructor(inventory: Inventory) {
    this.#inventory = inventory;
  }

  hold(id: string, hook: string, lifecycle: Hold['lifecycle']): Promise<HookResult> {
    this.#inventory.update(id, { lifecycle });
    return new Promise((release) => this.#held.set(id, { hook, lifecycle, release }));
  }

  describeGroups(call: Call): Body {
    const names = list(call, 'AutoScalingGroupNames.member');
    if (names.length > Number(text(call, 'MaxRecords') ?? 50)) {
      throw invalid('The number of group names that may be passed in is limited to MaxRecords');
    }
    const named = new Set(names);
    const groups = [...this.#groupsIn(call)].filter(([name]) => named.size === 0 || named.has(name));
    return pageOf(call, 'AutoScalingGroups', groups, 100, ([name, all]) => {
      // AWS leaves a warm pool out of this reply, though not out of DescribeAutoScalingInstances.
      const machines = all.filter(({ lifecycle }) => !lifecycle.startsWith('Warmed:'));
      const instances = machines.map((one) => `<member>${memberXml(one)}<HealthStatus>Healthy</HealthStatus></member>`);
      const staying = machines.filter(({ lifecycle }) => /^(InService|Pending|ReplacingRootVolume)/.test(lifecycle));
      return (
        `${element('AutoScalingGroupName', name)}<Instances>${instances.join('')}</Instances>` +
        element('DesiredCapacity', this.groups.get(name)?.desired ?? staying.length)
      );
    });
  }

  describeHooks(call: Call): Body {
    const name = text(call, 'AutoScalingGroupName') ?? '';
    if (!this.#groupsIn(call).has(name)) throw invalid(`Group ${name} not found`);
    const hooks = (this.groups.get(name)?.hooks ?? []).map((hook) => hookXml(name, hook));
    return queryReply(call, NAMESPACE, `<LifecycleHooks>${hooks.join('')}</LifecycleHooks>`);
  }

  describeRefreshes(call: Call): Body {
    const name = text(call, 'AutoScalingGroupName') ?? '';
    if (!this.#groupsIn(call).has(name)) throw invalid(`Group ${name} not found`);
    const statuses = [this.groups.get(name)?.refresh ?? []].flat();
    return pageOf(call, 'InstanceRefreshes', statuses, 100, (status) =>
      [
        element('InstanceRefreshId', `refresh-of-${name}`),
        element('AutoScalingGroupName', name),
        element('Status', status),
      ].join(''),
    );
  }

  describeInstances(call: Call): Body {
    const ids = list(call, 'InstanceIds.member');
    if (ids.length > 50) throw invalid('The number of instance ids that may be passed in is limited to 50');
    const machines = this.#members(call).filter(({ id }) => ids.length === 0 || ids.includes(id));
    return pageOf(
      call,
      'AutoScalingInstances',
      machines,
      50,
      (one) => `${memberXml(one)}${element('AutoScalingGroupName', one.group)}<HealthStatus>HEALTHY</HealthStatus>`,
    );
  }

  heartbeat(call: Call): Body {
    this.#waiting(call);
    return queryReply(call, NAMESPACE, '');
  }

  complete(call: Call): Body {
    const result = text(call, 'LifecycleActionResult');
    if (result !== 'CONTINUE' && result !== 'ABANDON')
      throw invalid('LifecycleActionResult must be CONTINUE or ABANDON');
    const [id, { lifecycle, release }] = this.#waiting(call);
    this.#inventory.update(id, OUTCOMES[lifecycle][result]);
    this.#held.delete(id);
    release(result);
    return queryReply(call, NAMESPACE, '');
  }

  #groupsIn(call: Call): Map<string, readonly Machine[]> {
    const groups = new Map<string, readonly Machine[]>();
    for (const [name, { account = DEFAULT_ACCOUNT, region = DEFAULT_REGION }] of this.groups) {
      if (account === call.account && region === call.region) groups.set(name, []);
    }
    for (const [name, members] of this.#inventory.membersByGroup(call)) groups.set(name, members);
    return groups;
  }

  #members(call: Call): Machine[] {
    return [...this.#inventory.walk(call)]
      .map(([machine]) => machine)
      .filter(({ group, state }) => group !== undefined && state !== 'terminated');
  }

  /** The instance that the call names, if that hook of that group holds it. */
  #waiting(call: Call): [string, Hold] {
    const id = text(call, 'InstanceId') ?? '';
    const machine = this.#members(call).find((member) => member.id === id);
    const held = this.#held.get(id);
    if (
      held === undefined ||
      held.hook !== text(call, 'LifecycleHookName') ||
      machine?.lifecycle !== held.lifecycle ||
      machine.group !== text(call, 'AutoScalingGroupName')
    ) {
      throw invalid(`No active Lifecycle Action found with instance ID ${id}`);
    }
    return [id, held];
  }
}
