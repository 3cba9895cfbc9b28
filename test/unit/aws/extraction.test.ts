/** The streaming reader against the SDK's own parser, on replies in any order, layout, spelling and chunking. */
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readInstances } from '../../../plugin/adapters/aws/ec2.js';
import { BadReply } from '../../../plugin/adapters/aws/errors.js';
import { sdk } from '../../../plugin/adapters/aws/sdk.js';
import { runProgram } from '../../support/process.js';

const SEED = 6;

// An element is [name, content], and its content is text or a list of elements.
const leaf = (name, texts) => texts.map((text) => [name, String(text)]);
const maybe = (element) => fc.option(element, { nil: undefined, freq: 4 });
const shuffled = (items) => fc.shuffledSubarray(items, { minLength: items.length });
const record = (name, ...fields) =>
  fc
    .tuple(...fields)
    .chain((children) => shuffled(children.filter(Boolean)))
    .map((children) => [name, children]);
const list = (name, ...fields) => fc.array(record('item', ...fields), { maxLength: 3 }).map((items) => [name, items]);

const awkward = fc.constantFrom(...`&<>"' \t\n\ré漢😀/=;#`, '&amp;', '&#65;', ']]>', '</item>', '007', 'true');
const text = fc.string({ unit: fc.oneof(awkward, fc.constantFrom(...'Aa-B')), maxLength: 6 });
const v4 = fc.integer({ min: 1, max: 254 }).map((n) => `127.0.0.${n}`);
const v6 = fc.integer({ min: 1, max: 254 }).map((n) => `::ffff:127.0.0.${n}`);
const id = fc.nat(30).map((n) => `i-${n}`);
const time = fc.date({ min: new Date(0), max: new Date(2e12), noInvalidDate: true }).map((date) => date.toISOString());

const networkInterfaces = list(
  'networkInterfaceSet',
  maybe(leaf('privateIpAddress', v4)),
  maybe(record('association', maybe(leaf('publicIp', v4)))),
  maybe(
    record(
      'attachment',
      leaf('deviceIndex', fc.nat(2)),
      maybe(leaf('networkCardIndex', fc.nat(1))),
      leaf('status', fc.constantFrom('attached', 'attached', 'attaching', 'detaching', 'detached')),
    ),
  ),
  maybe(list('ipv6AddressesSet', leaf('ipv6Address', v6), maybe(leaf('isPrimaryIpv6', fc.boolean())))),
  // These repeat the names that we keep, in places where they mean something else.
  maybe(list('privateIpAddressesSet', leaf('privateIpAddress', v4), record('association', leaf('publicIp', v4)))),
  maybe(leaf('ownerId', fc.nat())),
  maybe(leaf('description', text)),
);
const instances = list(
  'instancesSet',
  leaf('instanceId', id),
  record('instanceState', leaf('code', fc.nat(80)), leaf('name', fc.constantFrom('running', 'stopped'))),
  maybe(leaf('launchTime', time)),
  maybe(
    record(
      'placement',
      maybe(leaf('availabilityZone', text)),
      maybe(leaf('availabilityZoneId', text)),
      leaf('groupName', text),
    ),
  ),
  maybe(leaf('privateIpAddress', v4)),
  maybe(leaf('ipAddress', v4)),
  maybe(leaf('ipv6Address', v6)),
  maybe(list('tagSet', leaf('key', text), maybe(leaf('value', text)))),
  maybe(networkInterfaces),
  maybe(record('fieldOfTheFuture', leaf('instanceId', id), list('tagSet', leaf('key', text)))),
);
const reply = record(
  'DescribeInstancesResponse',
  list('reservationSet', maybe(leaf('ownerId', fc.nat())), maybe(instances)),
  maybe(leaf('nextToken', text)),
);
const layout = fc.record({
  prolog: fc.constantFrom('', '<?xml version="1.0" encoding="UTF-8"?>\n'),
  indent: fc.constantFrom('', '\n  ', '\r\n\t'),
  emptyAs: fc.constantFrom('/>', ' />', undefined),
  escapeAs: fc.constantFrom('name', 'decimal', 'hex'),
});

const NAMES = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": 'apos' };

function render([name, content], style, attributes = '') {
  const escaped = (character) => {
    if (style.escapeAs === 'decimal') return `&#${character.codePointAt(0)};`;
    if (style.escapeAs === 'hex' || character === '\r') return `&#x${character.codePointAt(0).toString(16)};`;
    return character in NAMES ? `&${NAMES[character]};` : character;
  };
  if (content.length === 0 && style.emptyAs) return `<${name}${attributes}${style.emptyAs}`;
  const inner = Array.isArray(content)
    ? content.map((child) => style.indent + render(child, style)).join('') + style.indent
    : content.replace(/[&<>"'\r\né漢]/g, escaped);
  return `<${name}${attributes}>${inner}</${name}>`;
}

const body = fc
  .tuple(reply, layout)
  .map(([root, style]) => style.prolog + render(root, style, ' xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"'));
const chunkSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 8 }), fc.integer({ min: 1, max: 4000 })), {
  minLength: 1,
});

async function* chunked(bytes, sizes) {
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const chunk = bytes.subarray(at, at + sizes[turn % sizes.length]);
    at += chunk.length;
    yield chunk;
  }
}

function parsedBySdk(xml) {
  const { EC2Client, DescribeInstancesCommand } = sdk.ec2();
  const handle = async () => ({ response: { statusCode: 200, headers: {}, body: Buffer.from(xml) } });
  return new EC2Client({ requestHandler: { handle } }).send(new DescribeInstancesCommand({}));
}

function expectedAddresses(instance, device) {
  const [card] = (instance.NetworkInterfaces ?? [])
    .filter(({ Attachment }) => Attachment?.DeviceIndex === device && Attachment.Status.startsWith('attach'))
    .sort((a, b) => (a.Attachment.NetworkCardIndex ?? 0) - (b.Attachment.NetworkCardIndex ?? 0));
  const own = device === 0 ? instance : {};
  const all = card?.Ipv6Addresses ?? [];
  const addresses = {
    private: own.PrivateIpAddress ?? card?.PrivateIpAddress,
    public: own.PublicIpAddress ?? card?.Association?.PublicIp,
    ipv6:
      all.find((each) => each.IsPrimaryIpv6)?.Ipv6Address ??
      own.Ipv6Address ??
      all.map((each) => each.Ipv6Address).sort()[0],
  };
  return Object.values(addresses).some(Boolean) ? addresses : undefined;
}

function expectedPage({ Reservations, NextToken }) {
  const items = Reservations.flatMap(({ OwnerId, Instances = [] }) =>
    Instances.map((instance) => ({
      id: instance.InstanceId,
      state: instance.State.Name,
      account: OwnerId,
      zone: instance.Placement?.AvailabilityZone || undefined,
      zoneId: instance.Placement?.AvailabilityZoneId || undefined,
      launchedAt: instance.LaunchTime?.getTime(),
      tags: new Map((instance.Tags ?? []).filter(({ Key }) => Key).map(({ Key, Value = '' }) => [Key, Value])),
      interfaces: [0, 1, 2].map((device) => expectedAddresses(instance, device)),
    })),
  );
  return { items: [...new Map(items.map((item) => [item.id, item])).values()], nextToken: NextToken || undefined };
}

it("the extraction equals the SDK's own parser, over any chunking", async () => {
  let compared = 0;
  const property = fc.asyncProperty(body, chunkSizes, async (xml, sizes) => {
    const { items, nextToken } = await readInstances(chunked(Buffer.from(xml), sizes));
    const padded = [...items.values()].map((item) => ({
      ...item,
      interfaces: [0, 1, 2].map((device) => item.interfaces[device]),
    }));
    compared += items.size;

    expect({ items: padded, nextToken }).toEqual(expectedPage(await parsedBySdk(xml)));
  });
  await fc.assert(property, { seed: SEED, numRuns: 400 });
  expect(compared).toBeGreaterThan(400);
});

it('a character reference beyond 16 bits is read whole, where the SDK mangles it', async () => {
  const xml =
    '<DescribeInstancesResponse><reservationSet/><nextToken>&#x1f600;</nextToken></DescribeInstancesResponse>';

  expect((await readInstances(chunked(Buffer.from(xml), [1]))).nextToken).toBe('😀');
});

it('a reply cut short anywhere is an error', async () => {
  const property = fc.asyncProperty(body, chunkSizes, fc.integer().map(Math.abs), async (xml, sizes, cut) => {
    const bytes = Buffer.from(xml);

    await expect(readInstances(chunked(bytes.subarray(0, cut % bytes.length), sizes))).rejects.toThrow(BadReply);
  });
  await fc.assert(property, { seed: SEED, numRuns: 400 });
});

it('an element that is passed over must end with its own name', async () => {
  const name = fc.stringMatching(/^[ab][ab6:.é-]{0,12}$/);
  const property = fc.asyncProperty(name, name, chunkSizes, async (one, other, sizes) => {
    const read = (end) => {
      const xml = `<DescribeInstancesResponse><reservationSet/><x><${one}>text</${end}></x></DescribeInstancesResponse>`;
      return readInstances(chunked(Buffer.from(xml), sizes));
    };

    expect((await read(one)).items.size).toBe(0);
    for (const end of [one + other, one.slice(0, -1), `${one.slice(0, -1)}c`])
      await expect(read(end)).rejects.toThrow(BadReply);
  });
  await fc.assert(property, { seed: SEED, numRuns: 200 });
});

it('the instances that are kept do not keep the reply in memory', async () => {
  const script = fileURLToPath(new URL('retained.ts', import.meta.url));
  const { stdout, stderr } = await runProgram(process.execPath, ['--expose-gc', '--import=tsx', script]);
  expect(stderr).toBe('');
  const { instances, replyBytes, retainedBytes } = JSON.parse(stdout);

  expect(instances).toBe(4000);
  expect(retainedBytes).toBeLessThan(replyBytes / 3);
});
