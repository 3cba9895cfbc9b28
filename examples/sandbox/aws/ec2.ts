/** DescribeInstances with AWS's rules for filters and pages, and the DescribeAvailabilityZones that Prometheus asks. */
import { reservationXml } from './instance-xml.js';
import { type Inventory, type Machine, matcherOf, zoneId } from './inventory.js';
import { type Body, type Call, element, list, Refusal, text } from './wire.js';

function filtersOf(call: Call): (machine: Machine) => boolean {
  const filters = list(call, 'Filter', '.Name').map((name, index) => ({
    name,
    values: list(call, `Filter.${index + 1}.Value`),
  }));
  const all = filters.flatMap(({ values }) => values);
  const exceeded = (what: string): Refusal => new Refusal(400, 'FilterLimitExceeded', `The maximum ${what}`);
  if (filters.length > 50) throw exceeded('number of filters specified on a single call is 50');
  if (all.length > 200) throw exceeded('number of filter values specified on a single call is 200');
  if (all.some((value) => [...value].length > 255)) throw exceeded('length for a filter value is 255 characters');
  for (const { name, values } of filters) {
    if (values.length === 0) throw new Refusal(400, 'InvalidParameterValue', `The filter '${name}' has no value`);
  }
  const matchers = filters.map(matcherOf);
  return (machine) => matchers.every((matches) => matches(machine));
}

const open = (action: string): string =>
  '<?xml version="1.0" encoding="UTF-8"?>\n' +
  `<${action}Response xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><requestId>0</requestId>`;

/** One page, rendered as it is sent. */
export function* listingXml(machines: readonly Machine[], nextToken?: string): Generator<string> {
  yield `${open('DescribeInstances')}<reservationSet>`;
  for (let first = 0; first < machines.length; first += 10) {
    yield machines
      .slice(first, first + 10)
      .map(reservationXml)
      .join('');
  }
  yield `</reservationSet>${element('nextToken', nextToken)}</DescribeInstancesResponse>`;
}

export interface Conditions {
  /** The most instances on a page, however many are asked for. */
  readonly pageSize: number;
  readonly disruptedZones: ReadonlySet<string>;
}

/** A call that names instances fails for any of them that is unknown, and one that names none needs every zone. */
function checkIds(inventory: Inventory, call: Call, ids: ReadonlySet<string>, disrupted: ReadonlySet<string>): void {
  const named = ids.size === 0 ? [] : [...inventory.walk(call)].map(([one]) => one).filter(({ id }) => ids.has(id));
  const zones = ids.size === 0 ? [...disrupted] : named.map(({ zone }) => zone);
  if (zones.some((zone) => disrupted.has(zone) && zone.startsWith(call.region))) {
    throw new Refusal(503, 'Unavailable', 'The service is unavailable. Please try again shortly.');
  }
  const unknown = [...ids].filter((id) => !named.some((machine) => machine.id === id));
  if (unknown.length === 0) return;
  const words = unknown.length === 1 ? `ID '${unknown[0]}' does` : `IDs '${unknown.join(', ')}' do`;
  throw new Refusal(400, 'InvalidInstanceID.NotFound', `The instance ${words} not exist`);
}

export function describeInstances(inventory: Inventory, call: Call, { pageSize, disruptedZones }: Conditions): Body {
  const matches = filtersOf(call);
  const ids = new Set(list(call, 'InstanceId'));
  const asked = text(call, 'MaxResults');
  if (asked !== undefined && ids.size > 0) {
    const message = 'The parameter instancesSet cannot be used with the parameter maxResults';
    throw new Refusal(400, 'InvalidParameterCombination', message);
  }
  if (asked !== undefined && !(Number(asked) >= 5)) {
    throw new Refusal(400, 'InvalidParameterValue', `Value ( ${asked} ) for parameter maxResults is invalid.`);
  }
  if (text(call, 'DryRun') === 'true') {
    throw new Refusal(412, 'DryRunOperation', 'Request would have succeeded, but DryRun flag is set.');
  }
  checkIds(inventory, call, ids, disruptedZones);
  const from = /^from-(\d+)$/.exec(text(call, 'NextToken') ?? 'from-0');
  if (from === null) throw new Refusal(400, 'InvalidPaginationToken', 'Unable to parse pagination token');

  const size = asked === undefined ? Infinity : Math.min(Number(asked), pageSize);
  const page: Machine[] = [];
  for (const [machine, position] of inventory.walk(call, Number(from[1]))) {
    if ((ids.size > 0 && !ids.has(machine.id)) || !matches(machine)) continue;
    if (page.length === size) return listingXml(page, `from-${position}`);
    page.push(machine);
  }
  return listingXml(page);
}

export function describeAvailabilityZones({ action, region }: Call): Body {
  const zones = ['a', 'b', 'c'].map(
    (letter) =>
      `<item>${element('zoneName', region + letter)}${element('zoneId', zoneId(region + letter))}` +
      `<zoneState>available</zoneState>${element('regionName', region)}</item>`,
  );
  return [`${open(action)}<availabilityZoneInfo>${zones.join('')}</availabilityZoneInfo></${action}Response>`];
}
