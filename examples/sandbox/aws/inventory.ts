/**
 * The stand-in's instances, by account and region, and how EC2 judges them by a filter. Every address is on loopback,
 * so any of them is safe to dial.
 */
import { Refusal } from './wire.js';

export const DEFAULT_ACCOUNT = '123456789012';
export const DEFAULT_REGION = 'us-east-1';
export const VPC_ID = 'vpc-09e3779b97f4a7c18';
export const SUBNET_ID = 'subnet-09e3779b97f4a7c17';
export const IMAGE_ID = 'ami-0daa66d2c7ddf7443';
const GROUP_TAG = 'aws:autoscaling:groupName';
export const STATE_CODES: Readonly<Record<string, number>> = {
  pending: 0,
  running: 16,
  'shutting-down': 32,
  terminated: 48,
  stopping: 64,
  stopped: 80,
};

export interface Place {
  readonly account: string;
  readonly region: string;
}

export interface NetworkInterface {
  readonly privateIp: string | undefined;
  readonly publicIp?: string | undefined;
  readonly ipv6?: string | undefined;
}

/** Its own addresses are those of device 0. */
export interface Machine extends Place, NetworkInterface {
  readonly id: string;
  readonly state: string;
  readonly zone: string;
  readonly type: string;
  readonly image: string;
  /** Milliseconds since the epoch. */
  readonly launchedAt: number;
  readonly tags: Readonly<Record<string, string>>;
  /** Devices 1 and up. */
  readonly moreInterfaces: readonly NetworkInterface[];
  /** Its Auto Scaling group, which also shows as the tag `aws:autoscaling:groupName`. */
  readonly group: string | undefined;
  readonly lifecycle: string;
}

export type Changes = Partial<Omit<Machine, 'id' | 'account' | 'region'>>;

export class Inventory {
  readonly #machines = new Map<string, Machine>();
  /** Ids in launch order. They are never taken out, so that a page token keeps its meaning. */
  readonly #ids = new Map<string, string[]>();
  /** The answers of `membersByGroup` since the last change. A large fleet's groups are asked for by many calls. */
  readonly #groups = new Map<string, ReadonlyMap<string, readonly Machine[]>>();
  #launched = 0;

  launch(spec: Partial<Machine>): Machine {
    const n = ++this.#launched;
    const { account = DEFAULT_ACCOUNT, region = DEFAULT_REGION } = spec;
    const address = (first: number): string =>
      `127.${first + Math.floor(n / 64_000)}.${Math.floor(n / 250) % 256}.${(n % 250) + 1}`;
    const machine: Machine = {
      id: `i-${n.toString(16).padStart(17, '0')}`,
      state: 'running',
      zone: `${region}${'abc'[n % 3]}`,
      type: 'm6i.large',
      image: IMAGE_ID,
      launchedAt: Date.now(),
      tags: {},
      privateIp: address(10),
      publicIp: address(200),
      moreInterfaces: [],
      group: undefined,
      lifecycle: 'InService',
      ...spec,
      account,
      region,
    };
    if (this.#machines.has(machine.id)) throw new Error(`${machine.id} was launched before`);
    this.#store(machine);
    this.#idsIn(machine).push(machine.id);
    return machine;
  }

  get(id: string): Machine {
    const machine = this.#machines.get(id);
    if (machine === undefined) throw new Error(`the sandbox has no instance ${id}`);
    return machine;
  }

  update(id: string, changes: Changes): Machine {
    return this.#store({ ...this.get(id), ...changes });
  }

  forget(id: string): void {
    this.#machines.delete(id);
    this.#groups.clear();
  }

  /** Each machine with its position, from which a later walk can resume. */
  *walk(place: Place, from = 0): Generator<[Machine, number]> {
    const ids = this.#idsIn(place);
    for (let position = from; position < ids.length; position++) {
      const machine = this.#machines.get(ids[position] ?? '');
      if (machine !== undefined) yield [machine, position];
    }
  }

  /** The machines that are in a group and have not terminated. */
  membersByGroup(place: Place): ReadonlyMap<string, readonly Machine[]> {
    const key = `${place.account}/${place.region}`;
    const known = this.#groups.get(key);
    if (known) return known;
    const groups = new Map<string, Machine[]>();
    for (const [machine] of this.walk(place)) {
      const { group, state } = machine;
      if (group !== undefined && state !== 'terminated' && !groups.get(group)?.push(machine))
        groups.set(group, [machine]);
    }
    this.#groups.set(key, groups);
    return groups;
  }

  #store(machine: Machine): Machine {
    for (const { privateIp, publicIp, ipv6 } of [machine, ...machine.moreInterfaces]) {
      for (const address of [privateIp, publicIp, ipv6]) {
        if (address === undefined || /^(127(\.\d+){3}|::1)$/.test(address)) continue;
        throw new Error(`the sandbox gives out only loopback addresses, and ${address} is not one`);
      }
    }
    this.#machines.set(machine.id, machine);
    this.#groups.clear();
    return machine;
  }

  #idsIn({ account, region }: Place): string[] {
    const key = `${account}/${region}`;
    const ids = this.#ids.get(key) ?? [];
    this.#ids.set(key, ids);
    return ids;
  }
}

export function tagsOf({ tags, group }: Machine): Readonly<Record<string, string>> {
  return group === undefined ? tags : Object.assign({}, tags, { [GROUP_TAG]: group });
}

/** us-east-1a is use1-az1. */
export function zoneId(zone: string): string {
  return `${zone.slice(0, -1).replace(/-(.)[a-z]*/g, '$1')}-az${zone.charCodeAt(zone.length - 1) - 96}`;
}

type Field = (machine: Machine) => readonly (string | undefined)[];

const FIELDS = new Map<string, Field>([
  ['instance-id', ({ id }) => [id]],
  ['instance-state-name', ({ state }) => [state]],
  ['instance-state-code', ({ state }) => [String(STATE_CODES[state])]],
  ['instance-type', ({ type }) => [type]],
  ['availability-zone', ({ zone }) => [zone]],
  ['availability-zone-id', ({ zone }) => [zoneId(zone)]],
  ['private-ip-address', ({ privateIp }) => [privateIp]],
  ['ip-address', ({ publicIp }) => [publicIp]],
  ['owner-id', ({ account }) => [account]],
  ['image-id', () => [IMAGE_ID]],
  ['vpc-id', () => [VPC_ID]],
  ['subnet-id', () => [SUBNET_ID]],
  ['tag-key', (machine) => Object.keys(tagsOf(machine))],
  ['tag-value', (machine) => Object.values(tagsOf(machine))],
]);

/** What a filter of this name looks at. It throws EC2's refusal for a name that is none. */
function fieldNamed(name: string): Field {
  if (name.startsWith('tag:')) {
    const key = name.slice('tag:'.length);
    // Without a copy of the tags, since a call tries every instance.
    return ({ tags, group }) => [(key === GROUP_TAG && group) || (Object.hasOwn(tags, key) ? tags[key] : undefined)];
  }
  const field = FIELDS.get(name);
  if (field === undefined) throw new Refusal(400, 'InvalidParameterValue', `The filter '${name}' is invalid`);
  return field;
}

const compiled = new WeakMap<readonly string[], RegExp>();

/** `*` is any run of characters, `?` is one or none, and a backslash makes the next character plain. */
export function matchesValues(patterns: readonly string[], value: string | undefined): boolean {
  let expression = compiled.get(patterns);
  if (expression === undefined) {
    const sources = patterns.map((pattern) => pattern.replace(/\\?./gsu, expressionOf));
    expression = new RegExp(`^(?:${sources.join('|')})$`, 'su');
    compiled.set(patterns, expression);
  }
  return value !== undefined && expression.test(value);
}

function expressionOf(token: string): string {
  if (token === '*') return '.*';
  if (token === '?') return '.?';
  const plain = token.length > 1 && token.startsWith('\\') ? token.slice(1) : token;
  return plain.replace(/[\\^$.*+?()[\]{}|]/, '\\$&');
}

export function matcherOf({
  name,
  values,
}: {
  name: string;
  values: readonly string[];
}): (machine: Machine) => boolean {
  const field = fieldNamed(name);
  return (machine) => field(machine).some((value) => matchesValues(values, value));
}
