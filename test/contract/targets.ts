/** The gateways that the contract is held against: the stand-in in both manners, and a real one when it is given. */
import { describe, it } from 'vitest';
import { startGateway } from '../../examples/sandbox/gateway.js';

const { APISIX_ADMIN_URL, APISIX_ADMIN_KEY, APISIX_VIEWER_KEY, APISIX_PROXY_URL } = process.env;
const { APISIX_ETCD_URL, APISIX_ETCD_PREFIX = '/apisix' } = process.env;

/** `suite` gets a function that gives `{ adminUrl, proxyUrl, key, viewerKey, close }`. */
export function describeEachGateway(name, suite) {
  for (const version of ['3.9.1', '3.18.0']) {
    describe(`${name}: stand-in ${version}`, () => suite(() => startGateway({ version })));
  }
  describe(`${name}: real gateway`, () => {
    if (APISIX_ADMIN_URL === undefined) {
      it.skip('needs APISIX_ADMIN_URL, APISIX_ADMIN_KEY, APISIX_VIEWER_KEY, APISIX_PROXY_URL and APISIX_ETCD_URL');
      return;
    }
    suite(async () => ({
      adminUrl: APISIX_ADMIN_URL,
      proxyUrl: APISIX_PROXY_URL,
      key: APISIX_ADMIN_KEY,
      viewerKey: APISIX_VIEWER_KEY,
      close: async () => {},
    }));
  });
}

/** Changes the gateway's etcd behind its back, as etcdctl would. */
export function tamper({ state }, { skip }) {
  if (state) {
    return {
      put: (collection, id, value) => state.setRaw(collection, id, value),
      setMarker: (collection, isThere) =>
        isThere ? state.unmarked.delete(collection) : state.unmarked.add(collection),
    };
  }
  skip(APISIX_ETCD_URL === undefined, 'needs APISIX_ETCD_URL');
  const base64 = (text) => Buffer.from(text).toString('base64');
  async function call(action, key, value) {
    const body = JSON.stringify({ key: base64(`${APISIX_ETCD_PREFIX}/${key}`), value: value && base64(value) });
    const reply = await fetch(`${APISIX_ETCD_URL}/v3/kv/${action}`, { method: 'POST', body });
    if (!reply.ok) throw new Error(`etcd answered ${reply.status}`);
  }
  return {
    put: (collection, id, value) => call('put', `${collection}/${id}`, JSON.stringify(value)),
    setMarker: (collection, isThere) =>
      isThere ? call('put', `${collection}/`, 'init_dir') : call('deleterange', `${collection}/`),
  };
}
