/** Reports the stand-in gateway's traffic and digests to a controller, as the Lua does in a real one. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { BUCKETS, BUCKETS_PER_DOUBLING, receiptSchema, type UpstreamRows } from '../../plugin/model/report.js';
import type { Try } from './gateway-proxy.js';
import type { GatewayState } from './gateway-state.js';

/** How often the digests are compared with the last ones sent, and the least time between two early reports. */
const LOOK_MS = 100;
const EARLY_GAP_MS = 500;

type Digests = ReturnType<GatewayState['digests']>;

export class GatewayReports {
  readonly #state: GatewayState;
  /** Unset while there is no controller to report to. */
  #traffic: UpstreamRows[] | undefined;
  #held: { readonly revision: number; readonly digests: Digests; readonly newest: Digests } | undefined;
  #earlyAt = -Infinity;

  constructor(state: GatewayState) {
    this.#state = state;
  }

  count({ upstreamId, address, status, ms }: Try): void {
    const bucket = Math.min(BUCKETS - 1, Math.ceil(BUCKETS_PER_DOUBLING * Math.log2(Math.max(1, ms))));
    const [error, unanswered] = [Number((status ?? 502) >= 500), Number(status === undefined)];
    this.#traffic?.push({ id: upstreamId, nodes: [[address, error, unanswered, Math.round(ms), bucket, 1]] });
  }

  /** Goes on until `stop`. A report that fails is dropped. */
  async sendTo(statusUrl: string, key: string): Promise<void> {
    for (this.#traffic = []; this.#traffic !== undefined; ) {
      const digests = this.#digests();
      const [traffic, newest] = [this.#traffic.splice(0), digests && this.#held?.newest];
      const body = JSON.stringify({ gateway: 'stand-in', worker: 'http.0', traffic, digests, newest });
      const receipt = await fetch(`${statusUrl}/v1/reports`, { method: 'POST', headers: { 'x-api-key': key }, body })
        .then(async (reply) => receiptSchema.parse(await reply.json()))
        .catch(() => undefined);
      await this.#wait(receipt?.next_ms ?? 1000, receipt && digests);
    }
  }

  stop(): void {
    this.#traffic = undefined;
  }

  /** A standalone gateway sends none. One that cannot reach etcd goes on with what it last loaded. */
  #digests(): Digests | undefined {
    const { condition, revision } = this.#state;
    if (condition === 'standalone') return undefined;
    if (condition !== 'etcd-down' && revision !== this.#held?.revision) {
      this.#held = { revision, digests: this.#state.digests(), newest: this.#state.newest() };
    }
    return this.#held?.digests;
  }

  /** Ends early if anything but the upstreams differs from what the controller was `told`. */
  async #wait(ms: number, told: Digests | undefined): Promise<void> {
    const dueAt = performance.now() + ms;
    while (performance.now() < dueAt && this.#traffic !== undefined) {
      await sleep(Math.min(LOOK_MS, Math.max(1, dueAt - performance.now())), undefined, { ref: false });
      if (told === undefined || performance.now() < this.#earlyAt + EARLY_GAP_MS) continue;
      if (isDeepStrictEqual({ ...this.#digests(), upstreams: told.upstreams }, told)) continue;
      this.#earlyAt = performance.now();
      return;
    }
  }
}
