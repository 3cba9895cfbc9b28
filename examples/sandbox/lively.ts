/** What `npm start -- --stay` plays, over and over: a few services, each with the troubles of its own. */
import { createHash, randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { OPERATOR_HEADER } from '../../plugin/status/operator.js';
import type { Sandbox } from './tour.js';

const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
/** Each of these routes gets a request after each pause of this many milliseconds. */
const PAUSES_MS = { orders: 20, payments: 100, search: 200, storefront: 100 };
const HEALTH = { health: { http_path: '/healthz', interval: '2s' } };

/** The settings that the controller needs for it. */
export function livelySettings(queueUrl: string): object {
  return {
    events: { queue_url: queueUrl },
    drain: { hooks: [{ name: 'drain', drain_time: '12s' }] },
    launch: { hooks: [{ name: 'launch' }] },
  };
}

/** Each group runs a version of its own. */
function imageOf(group: string): string {
  return `ami-0${createHash('sha256').update(group).digest('hex').slice(0, 16)}`;
}

export class Lively {
  readonly #sandbox: Sandbox;
  readonly #queueUrl: string;

  constructor(sandbox: Sandbox, queueUrl: string) {
    this.#sandbox = sandbox;
    this.#queueUrl = queueUrl;
  }

  /** The promise never resolves. It is rejected if a step fails. */
  async play(): Promise<void> {
    const visitors = Object.entries(PAUSES_MS).map(([name, pauseMs]) => this.#visit(name, pauseMs));
    await Promise.all([this.#deploys(), this.#sickness(), this.#refreshes(), this.#evacuations(), ...visitors]);
  }

  async #visit(name: string, pauseMs: number): Promise<void> {
    for (;;) {
      await (await fetch(`${this.#sandbox.gateway.proxyUrl}/${name}/`)).text();
      await sleep(pauseMs);
    }
  }

  /** Deploys from blue to green and back. For a while the canary fails its requests, though it passes its probe. */
  async #deploys(): Promise<void> {
    const { broken } = this.#sandbox.fleet;
    const safely = { ...HEALTH, min_ready: { percent: 75 }, slow_start: '20s', zone_affinity: true };
    let [live, next] = ['orders-blue', 'orders-green'];
    const stable = (group: string): object => ({ name: 'stable', auto_scaling_group: group });
    let old = await this.#launch(live, 6);
    this.#declare('orders', { sources: [stable(live)], ...safely });
    for (;;) {
      await sleep(10_000);
      const canary = await this.#launch(next, 1, 4000);
      const sources = [stable(live), { name: 'canary', auto_scaling_group: next, share: 10 }];
      this.#declare('orders', { sources, ...safely });
      await sleep(15_000);
      for (const id of canary) broken.add(id);
      await sleep(25_000);
      broken.clear();
      await sleep(10_000);
      const rest = await this.#launch(next, 5, 20_000);
      await sleep(3000);
      this.#declare('orders', { sources: [stable(next)], ...safely });
      await sleep(30_000);
      await Promise.all(old.map((id) => this.#drain(id)));
      [live, next, old] = [next, live, [...canary, ...rest]];
    }
  }

  /** One node falls sick, and then enough to break the floor. An operator takes one out. */
  async #sickness(): Promise<void> {
    const { sick } = this.#sandbox.fleet;
    const [first = '', second = ''] = await this.#launch('payments', 4);
    this.#declare('payments', { auto_scaling_group: 'payments', ...HEALTH, min_ready: { count: 3 } });
    for (;;) {
      await sleep(6000);
      sick.add(first);
      await sleep(15_000);
      sick.add(second);
      await sleep(20_000);
      sick.delete(second);
      await sleep(8000);
      await this.#post('upstreams/payments/eject', { instance_id: first, reason: 'its disk is full' });
      await sleep(15_000);
      sick.delete(first);
      await this.#post('upstreams/payments/restore', { instance_id: first, reason: 'cleaned up' });
      await sleep(20_000);
    }
  }

  /** An instance refresh: a launch hook waits for each new instance, and a drain lets each old one finish. */
  async #refreshes(): Promise<void> {
    const { aws } = this.#sandbox;
    const members = await this.#launch('search', 3);
    this.#declare('search', { auto_scaling_group: 'search', ...HEALTH, min_ready: { count: 2 } });
    for (let turn = 0; ; turn++) {
      await sleep(4000);
      const id = await this.#launchOne('search', turn, 10_000);
      const launched = aws.holdLaunch(id);
      aws.announce(this.#queueUrl, 'launch-action', id, 'launch');
      await launched;
      members.push(id);
      await sleep(4000);
      await this.#drain(members.shift() ?? id);
    }
  }

  /** Two quiet services, one of them without a probe, and now and then a zone is emptied. */
  async #evacuations(): Promise<void> {
    await this.#launch('storefront', 9);
    await this.#launch('reports', 2);
    this.#declare('storefront', { auto_scaling_group: 'storefront', ...HEALTH, zone_affinity: true });
    this.#declare('reports', { auto_scaling_group: 'reports' });
    for (;;) {
      await sleep(100_000);
      await this.#post('evacuate', { zone: 'us-east-1c', duration: '30s', reason: 'packet loss in the zone' });
      // The stand-in keeps every call for tests to look at, which a long run cannot afford.
      this.#sandbox.aws.calls.length = 0;
    }
  }

  #declare(name: string, fields: object): void {
    const plugins = { 'ec2-upstream': { name, port_tag: 'port', ...fields } };
    this.#sandbox.gateway.state.set('routes', name, { uri: `/${name}/*`, plugins });
  }

  #launch(group: string, size: number, bootMs = 0): Promise<string[]> {
    return Promise.all(Array.from({ length: size }, (_, index) => this.#launchOne(group, index + size, bootMs)));
  }

  async #launchOne(group: string, turn: number, bootMs: number): Promise<string> {
    const { fleet } = this.#sandbox;
    const id = `i-0${randomBytes(8).toString('hex')}`;
    fleet.sick.add(id);
    await fleet.launch(id, { group, image: imageOf(group), zone: ZONES[turn % ZONES.length] });
    void sleep(bootMs).then(() => fleet.sick.delete(id));
    return id;
  }

  async #drain(id: string): Promise<void> {
    const { aws, fleet } = this.#sandbox;
    const drained = aws.scaleIn(id);
    aws.announce(this.#queueUrl, 'terminate-action', id);
    await drained;
    await fleet.terminate(id);
    void sleep(30_000).then(() => aws.forget(id));
  }

  /** A refusal is passed over: whoever watches may be giving commands too. */
  async #post(path: string, body: object): Promise<void> {
    const { statusUrl, gateway } = this.#sandbox;
    const headers = { 'x-api-key': gateway.key, [OPERATOR_HEADER]: 'sandbox' };
    await (await fetch(`${statusUrl}/v1/${path}`, { method: 'POST', headers, body: JSON.stringify(body) })).text();
  }
}
