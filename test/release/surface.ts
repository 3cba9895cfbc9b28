/**
 * All that a user of a built checkout can depend on, as lists of plain lines. It looks only from outside: at the
 * package's files, and at the binary between the stand-ins. So it reads any release alike.
 */
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startAws } from '../../examples/sandbox/aws.js';
import { startGateway } from '../../examples/sandbox/gateway.js';
import { runProgram, startProgram } from '../support/process.js';

const ORDERS = { name: 'orders', tags: { app: 'orders' }, port: 8080 };

export async function surfaceOf(root) {
  const readJson = (path) => JSON.parse(readFileSync(join(root, path), 'utf8'));
  const manifest = readJson('package.json');
  const binary = join(root, manifest.bin['apisix-ec2']);
  const surface = {
    exports: await exportsOf(root, manifest),
    'config keys': fieldsOf(readJson('schemas/config.schema.json')),
    'declaration fields': fieldsOf(readJson('schemas/declaration.schema.json')),
    'Lua modules': readdirSync(join(root, 'plugin/lua'), { recursive: true }).filter((path) => path.endsWith('.lua')),
    flags: await flagsOf(binary),
    ...(await observe(binary)),
  };
  return Object.fromEntries(Object.entries(surface).map(([kind, lines]) => [kind, [...new Set(lines)].sort()]));
}

async function exportsOf(root, { exports, engines }) {
  const lines = [`node ${engines.node}`, ...Object.keys(exports)];
  for (const [entry, { types, default: code }] of Object.entries(exports)) {
    if (types === undefined) continue;
    const declared = readFileSync(join(root, types), 'utf8').match(/(?<=export (type )?\{[^}]*)\w+(?=,|\s*\})/g);
    lines.push(...declared.map((name) => `${entry} declares ${name}`));
    const list = `for (const [name, value] of Object.entries(await import(process.argv[1])))
      for (const member of Object.getOwnPropertyNames(value.prototype ?? {}).concat('')) console.log(name, member)`;
    const { stdout } = await runProgram(process.execPath, ['--input-type=module', '-e', list, join(root, code)]);
    lines.push(...stdout.match(/.+/g).map((name) => `${entry} gives ${name.trim().replace(' ', '#')}`));
  }
  return lines;
}

/** The path of every property of a JSON Schema, and each value of a closed set. */
function fieldsOf(schema, path = '', document = schema) {
  if (typeof schema !== 'object') return [];
  const below = (part, name) => fieldsOf(part, path + name, document);
  const target = schema.$ref
    ?.split('/')
    .slice(1)
    .reduce((at, step) => at[step], document);
  return [
    ...(path ? [path] : []),
    ...(schema.enum ?? []).map((value) => `${path} = ${value}`),
    ...[target, schema.anyOf, schema.oneOf, schema.allOf].flat().flatMap((part) => below(part, '')),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, part]) => below(part, `.${name}`)),
    ...below(schema.items, '[]'),
    ...below(schema.additionalProperties, '.*'),
  ];
}

/** The path and type of every value in a reply. A null stands for any type. */
function shapeOf(value, path) {
  if (value === null) return [path];
  if (Array.isArray(value)) return [path, ...value.flatMap((item) => shapeOf(item, `${path}[]`))];
  if (typeof value !== 'object') return [path, `${path}: ${typeof value}`];
  return [path, ...Object.entries(value).flatMap(([name, part]) => shapeOf(part, `${path}.${name}`))];
}

async function flagsOf(binary) {
  const help = async (...command) => (await runProgram(process.execPath, [binary, ...command, '--help'])).stdout;
  const flags = (text) => text.match(/^ {2}-(\w, -)?-[\w-]+/gm).flatMap((line) => line.trim().split(', '));
  const top = await help();
  const lines = flags(top);
  for (const command of top.split('Example')[0].match(/(?<=^ {2})(?!help)[a-z][\w-]*/gm)) {
    lines.push(...flags(await help(command)).map((flag) => `${command} ${flag}`));
  }
  return lines;
}

async function observe(binary) {
  const [aws, gateway] = [await startAws(), await startGateway()];
  const cwd = mkdtempSync(join(tmpdir(), 'apisix-ec2-release-'));
  const queue = aws.createQueue();
  // Ends the first long poll at once, whose time is a metric.
  aws.send(queue, {});
  for (const id of ['i-0a', 'i-0b']) aws.launch({ id, tags: ORDERS.tags });
  const files = {
    'controller.json': { listen: 0, events: { queue_url: queue }, upstreams: [ORDERS] },
    'other.json': { ...ORDERS, port: 81 },
    'bad.json': { ...ORDERS, port: 'eighty' },
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), JSON.stringify(content));
  const env = { ...aws.env, APISIX_ADMIN_URL: gateway.adminUrl, APISIX_ADMIN_KEY: gateway.key };
  env.APISIX_EC2_CONFIG = 'controller.json';
  const controller = startProgram(process.execPath, [binary, 'run'], { env, cwd });
  try {
    const url = await waitFor(() => /"url":"([^"]+)"/.exec(controller.stdout)?.[1], controller);
    env.APISIX_EC2_URL = url;
    const call = (method, path, body) =>
      fetch(url + path, { method, headers: { 'x-api-key': gateway.key }, body: body && JSON.stringify(body) });
    await waitFor(async () => (await (await call('GET', '/v1/upstreams/orders')).json()).serving, controller);
    const commands = await runCommands((args) => runProgram(process.execPath, [binary, ...args], { env, cwd }));
    return {
      ...commands,
      ...(await callRoutes(call)),
      metrics: metricsOf(await (await call('GET', '/metrics')).text()),
    };
  } finally {
    await controller.stop();
    await Promise.all([aws.close(), gateway.close()]);
    rmSync(cwd, { recursive: true });
  }
}

async function waitFor(look, controller) {
  for (let tries = 0; tries < 800; tries++) {
    const result = await look();
    if (result) return result;
    await sleep(50);
  }
  throw new Error(`the controller did not come to serve: ${controller.output}`);
}

/** In an order in which each has a known outcome. */
const COMMANDS = [
  ...['lua-path', 'validate other.json', 'validate bad.json', 'doctor', 'status --bogus'],
  ...['plan --exit-code', 'plan -f other.json --exit-code', 'plan -f other.json', 'plan billing'],
  ...['status --check', 'status orders', 'status billing', 'status --url http://127.0.0.1:1', 'explain orders'],
  ...['wait orders', 'wait billing --timeout 1s', 'refresh', 'refresh orders', 'approve orders'],
  ...['freeze orders', 'status orders --check', 'unfreeze orders', 'eject orders i-0a', 'restore orders i-0a'],
  'doctor --config missing.json',
];

async function runCommands(run) {
  const [codes, fields] = [[], []];
  for (const command of COMMANDS) {
    const [verb, ...rest] = command.split(' ');
    const { code, stdout } = await run([verb, '--json', ...rest]);
    codes.push(`${command} exits ${code}`);
    // Types, and what lies deep in an upstream, are listed once, with the status API's.
    const shape = stdout ? shapeOf(JSON.parse(stdout), `${command} `) : [];
    fields.push(...shape.filter((line) => !/\.(nodes|desired_nodes|sources|changes)\[|: /.test(line)));
  }
  return { 'exit codes': codes, 'JSON of the commands': fields };
}

async function callRoutes(call) {
  const document = await (await call('GET', '/v1/openapi.json')).json();
  const [routes, fields] = [[], []];
  for (const [path, methods] of Object.entries(document.paths)) {
    for (const [method, { operationId, parameters = [], responses }] of Object.entries(methods)) {
      const route = `${method.toUpperCase()} ${path}`;
      routes.push(route, `${route} is ${operationId}`, ...parameters.map(({ name }) => `${route} takes ${name}`));
      if (!/^GET \/v1\/(status|upstreams\/\{name\}(\/explain)?)$/.test(route)) continue;
      fields.push(...fieldsOf(responses[200].content['application/json'].schema, `${route} documents `, document));
    }
  }
  const instance = { instance_id: 'i-0b' };
  const calls = [
    ...['/healthz', '/readyz', '/metrics', '/v1/status', '/v1/upstreams', '/v1/upstreams/billing'].map((path) => [
      'GET',
      path,
    ]),
    ...['', '/explain', '/explain?instance_id=i-0a', '/explain?instance_id=7'].map((end) => [
      'GET',
      `/v1/upstreams/orders${end}`,
    ]),
    ...['/v1/scan', '/v1/refresh', '/v1/status'].map((path) => ['POST', path]),
    ...['refresh', 'freeze', 'unfreeze', 'approve', 'eject'].map((verb) => ['POST', `/v1/upstreams/orders/${verb}`]),
    ...['eject', 'restore'].map((verb) => ['POST', `/v1/upstreams/ec2-orders/${verb}`, instance]),
  ];
  for (const [method, path, body] of calls) {
    const reply = await call(method, path, body);
    const text = await reply.text();
    routes.push(`${method} ${path} answers ${reply.status}`);
    if (!path.startsWith('/v1')) continue;
    const json = JSON.parse(text);
    if (!reply.ok) routes.push(`${method} ${path} fails with ${json.error}`);
    const shape = shapeOf(json, `${method} ${path} gives `);
    fields.push(...(method === 'GET' ? shape : shape.filter((line) => !/gives \.\w+[.[:]/.test(line))));
  }
  return { routes, 'JSON of the status API': fields };
}

/** Each family with its type, and each series with the names of its labels. */
function metricsOf(text) {
  const series = text
    .match(/^\w+\{.*\}/gm)
    .map((line) => `${line.split('{')[0]} by ${line.match(/\w+(?==")/g).sort()}`);
  return [...text.match(/(?<=^# TYPE ).*/gm), ...series];
}
