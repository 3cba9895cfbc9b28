import { expect, it } from 'vitest';
import { BAD_DECLARATIONS, GOOD_DECLARATIONS } from '../fixtures/declarations.js';
import { admin, describeGateway, useGateway } from './gateway.js';

const valid = { name: 'orders', tags: { app: 'orders' } };
const declaring = (declaration) => ({ plugins: { 'ec2-upstream': declaration } });

async function refusal(gateway, path, body) {
  const reply = await gateway.tryPut(path, body);
  expect(reply.status).toBe(400);
  expect((await admin('GET', path)).status).toBe(404);
  return reply.body.error_msg;
}

function routeRefusal(declaration) {
  const gateway = useGateway();
  return refusal(gateway, `routes/${gateway.id}`, { uri: `/${gateway.id}`, ...declaring(declaration) });
}

describeGateway('the Admin API, with the plugin', () => {
  it.each(GOOD_DECLARATIONS)('%s is stored as it is', async (_, declaration) => {
    const gateway = useGateway();
    await gateway.putRoute(declaring(declaration));
    expect((await admin('GET', `routes/${gateway.id}`)).body.value.plugins['ec2-upstream']).toEqual(declaration);
  });

  it.each(BAD_DECLARATIONS)('%s is refused', async (_, declaration, message) => {
    expect(await routeRefusal(declaration)).toContain(message);
  });

  it.each([
    ['an unknown field', { retrys: 2 }, 'retrys'],
    ['an unknown scheme', { scheme: 'gopher' }, 'scheme'],
    ['half a timeout', { timeout: { connect: 1 } }, 'timeout'],
    ['a label with a space', { labels: { team: 'a b' } }, 'labels'],
    ['tls as text', { tls: 'on' }, 'tls'],
    ['chash without a key', { type: 'chash' }, 'missing key'],
    ['a rewritten host that is not given', { pass_host: 'rewrite' }, 'upstream_host'],
  ])("refuses %s under upstream, in APISIX's words", async (_, upstream, word) => {
    expect(await routeRefusal({ ...valid, upstream })).toMatch(new RegExp(`err: upstream: .*${word}`));
  });

  it.each(['services', 'plugin_configs'])('refuses a bad declaration in %s', async (collection) => {
    const gateway = useGateway();
    const message = await refusal(gateway, `${collection}/${gateway.id}`, declaring({ ...valid, tags: {} }));
    expect(message).toContain('selects nothing');
  });

  it('refuses a PATCH that spoils a declaration, and keeps the stored one', async () => {
    const gateway = useGateway();
    const path = `routes/${gateway.id}`;
    await gateway.putRoute(declaring(valid));
    expect((await admin('PATCH', path, declaring({ port: 8080 }))).status).toBe(200);
    expect((await admin('PATCH', path, declaring({ tags: { app: null } }))).body.error_msg).toContain(
      'selects nothing',
    );
    expect((await admin('GET', path)).body.value.plugins['ec2-upstream']).toEqual({ ...valid, port: 8080 });
  });

  it.each(['global_rules', 'consumer_groups', 'consumers'])('refuses a declaration in %s', async (collection) => {
    const gateway = useGateway();
    const id = gateway.id.replace('-', '_');
    const body = { ...declaring(valid), ...(collection === 'consumers' && { username: id }) };
    expect(await refusal(gateway, `${collection}/${id}`, body)).toContain(
      'belongs on a route, service or plugin config',
    );
  });

  it("checks APISIX's _meta, and the declaration beside it", async () => {
    await useGateway().putRoute(declaring({ ...valid, _meta: { disable: false, priority: 900 } }));
    expect(await routeRefusal({ ...valid, _meta: { disable: 'yes' } })).toMatch(/_meta: .*disable/);
    expect(await routeRefusal({ _meta: { disable: false } })).toContain('name: is required');
  });

  it('publishes the schema, for dashboards and ADC', async () => {
    const { body } = await admin('GET', 'schema/plugins/ec2-upstream');
    expect(body).toMatchObject({ required: ['name'], properties: { port: { maximum: 65535 }, _meta: {} } });
  });
});
