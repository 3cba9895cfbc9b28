/** DescribeInstances, reduced as it arrives to the fields that routing needs. */
import type { Addresses, Filter, Instance } from '../../model/cloud.js';
import type { Request } from './connection.js';
import { type Element, keep } from './element.js';
import { BadReply } from './errors.js';
import type { Page } from './pages.js';
import { reuse } from './reuse.js';
import { sdk } from './sdk.js';
import { readXml } from './xml.js';

const INTERFACE = [
  keep('privateIpAddress'),
  keep('association', [keep('publicIp')]),
  keep('attachment', [keep('deviceIndex'), keep('networkCardIndex'), keep('status')]),
  keep('ipv6AddressesSet', [keep('item', [keep('ipv6Address'), keep('isPrimaryIpv6')])]),
];
const INSTANCE = [
  keep('instanceId'),
  keep('imageId'),
  keep('instanceState', [keep('name')]),
  keep('launchTime'),
  keep('cpuOptions', [keep('coreCount'), keep('threadsPerCore')]),
  keep('placement', [keep('availabilityZone'), keep('availabilityZoneId')]),
  keep('privateIpAddress'),
  keep('ipAddress'),
  keep('ipv6Address'),
  keep('tagSet', [keep('item', [keep('key'), keep('value')])]),
  keep('networkInterfaceSet', [keep('item', INTERFACE)]),
];
const RESERVATION = [keep('ownerId'), keep('instancesSet', [keep('item', INSTANCE)])];

const LAST_DEVICE = 255;

export const MAX_NAMED_INSTANCES = 200;

/** AWS refuses a page size in a call that names `ids`. */
export function describeInstances(
  filters: readonly Filter[],
  token?: string,
  ids?: readonly string[],
): Request<Page<Instance>> {
  const Filters = filters.map(({ name, values }) => ({ Name: name, Values: [...values] }));
  const command = new (sdk.ec2().DescribeInstancesCommand)({
    Filters: Filters.length > 0 ? Filters : undefined,
    NextToken: token,
    ...(ids ? { InstanceIds: [...ids] } : { MaxResults: 1000 }),
  });
  return {
    action: 'ec2:DescribeInstances',
    send: ({ ec2 }, options) => ec2.send(command, options),
    read: readInstances,
  };
}

export async function readInstances(body: AsyncIterable<Buffer>): Promise<Page<Instance>> {
  const items = new Map<string, Instance>();
  const takeReservation = (reservation: Element): void => {
    const account = reservation.value('ownerId');
    for (const element of reservation.items('instancesSet')) {
      const id = element.value('instanceId') ?? '';
      const instance = reuse(id, account, element.digest, () => instanceOf(element, id, account));
      items.set(instance.id, instance);
    }
  };
  const reservations = keep('reservationSet', [keep('item', RESERVATION, takeReservation)]);
  const root = await readXml(body, keep('DescribeInstancesResponse', [reservations, keep('nextToken')]));
  if (root.child('reservationSet') === undefined) throw new BadReply('has no list of instances');
  return { items, nextToken: root.value('nextToken') };
}

function instanceOf(element: Element, id: string, account: string | undefined): Instance {
  const state = element.child('instanceState')?.value('name');
  if (id === '' || state === undefined) throw new BadReply('has an instance without an id or a state');
  const launchedAt = Date.parse(element.value('launchTime') ?? '');
  const cpu = element.child('cpuOptions');
  const tags = new Map<string, string>();
  for (const tag of element.items('tagSet')) {
    const key = tag.value('key');
    if (key !== undefined) tags.set(key, tag.value('value') ?? '');
  }
  return {
    id,
    state,
    account,
    zone: element.child('placement')?.value('availabilityZone'),
    zoneId: element.child('placement')?.value('availabilityZoneId'),
    imageId: element.value('imageId'),
    launchedAt: Number.isNaN(launchedAt) ? undefined : launchedAt,
    vcpus: Number(cpu?.value('coreCount')) * Number(cpu?.value('threadsPerCore') ?? 1) || undefined,
    tags,
    interfaces: interfacesOf(element),
  };
}

/** Nothing here depends on the order of a list, which AWS varies: a node must not change when its instance has not. */
function interfacesOf(instance: Element): (Addresses | undefined)[] {
  const cardOf = (each: Element): number => Number(each.child('attachment')?.value('networkCardIndex') ?? 0);
  const devices: (Element | undefined)[] = [undefined];
  for (const each of instance.items('networkInterfaceSet')) {
    const attachment = each.child('attachment');
    const device = Number(attachment?.value('deviceIndex'));
    if (!(device >= 0 && device <= LAST_DEVICE) || attachment?.value('status')?.startsWith('detach')) continue;
    // Each network card numbers its own devices. We use the device of the lowest card.
    const rival = devices[device];
    if (rival === undefined || cardOf(each) < cardOf(rival)) devices[device] = each;
  }
  return [...devices].map((each, device) => addressesOf(each, device === 0 ? instance : undefined));
}

/** An instance repeats the addresses of device 0, and has them even when it is listed without interfaces. */
function addressesOf(device: Element | undefined, instance: Element | undefined): Addresses | undefined {
  const v6 = device?.items('ipv6AddressesSet') ?? [];
  const addresses = {
    private: instance?.value('privateIpAddress') ?? device?.value('privateIpAddress'),
    public: instance?.value('ipAddress') ?? device?.child('association')?.value('publicIp'),
    ipv6:
      v6.find((each) => each.value('isPrimaryIpv6') === 'true')?.value('ipv6Address') ??
      instance?.value('ipv6Address') ??
      v6.map((each) => each.value('ipv6Address')).sort()[0],
  };
  return addresses.private || addresses.public || addresses.ipv6 ? addresses : undefined;
}
