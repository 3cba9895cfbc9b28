/**
 * Prometheus metrics. Events are counted as they happen. States are read from the controller at each scrape, so
 * no series outlives its upstream or this replica's leadership.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Registry } from 'prom-client';
import type { Observer } from '../model/events.js';
import type { Overview } from '../model/status.js';
import { countInto } from './counters.js';
import {
  type Family,
  type Labels,
  OF_CONDITIONS,
  OF_CONTROLLER,
  OF_PROCESS,
  OF_UPSTREAM,
  OF_WRITES,
  PREFIX,
  type Tally,
  type Value,
} from './gauges.js';
import type { View } from './view.js';

export interface Metrics {
  readonly observe: Observer;
  readonly contentType: string;
  render(): Promise<string>;
}

/** When nobody scrapes, the tallies of upstreams that are gone are dropped after this many new ones. */
const TALLY_SLACK = 1000;

/** `view` is not called before the first scrape or write. */
export function createMetrics(view: View, historyFails: () => boolean): Metrics {
  const counted = new Registry();
  const count = countInto(counted);
  const tallies = new Map<string, Tally>();
  let pruneAtSize = TALLY_SLACK;

  function readUpstreams(now: ReturnType<View>): readonly Overview[] {
    const upstreams = now.role === 'leader' ? now.operations.overviews() : [];
    const present = new Set(upstreams.map((upstream) => upstream.upstream_id));
    for (const id of tallies.keys()) if (!present.has(id)) tallies.delete(id);
    pruneAtSize = upstreams.length + TALLY_SLACK;
    return upstreams;
  }

  function tallyOf(upstreamId: string): Tally {
    if (tallies.size >= pruneAtSize) readUpstreams(view());
    const tally = tallies.get(upstreamId) ?? { confirmed: 0, refused: 0, failed: 0, repairs: 0 };
    tallies.set(upstreamId, tally);
    return tally;
  }

  return {
    contentType: counted.contentType,
    observe(event) {
      if (event.kind === 'write') tallyOf(event.upstreamId)[event.result] += 1;
      else if (event.kind === 'repair') tallyOf(event.upstreamId).repairs += 1;
      else count(event);
    },
    async render() {
      const now = view();
      const controllers = now.role === 'leader' ? [now.operations.status()] : [];
      const upstreams = readUpstreams(now);
      const identities = upstreams.map(({ name, upstream_id }) => textOf({ name, upstream_id }));
      const writes = upstreams.map(({ upstream_id }) => tallies.get(upstream_id));
      // A scrape of thousands of upstreams must not hold up an event for long.
      await nextTurn();
      return [
        format(OF_PROCESS, [{ leads: now.role === 'leader', historyFails: historyFails() }]),
        format(OF_CONTROLLER, controllers),
        format(OF_UPSTREAM, upstreams, identities),
        format(OF_CONDITIONS, [...upstreams, ...controllers], identities),
        format(OF_WRITES, writes, identities),
        await counted.metrics(),
      ].join('');
    },
  };
}

/**
 * `identities` has the labels of each subject. prom-client is not used here, because it checks, hashes and escapes
 * the labels of every sample again, which is slow with thousands of upstreams.
 */
function format<Subject>(
  families: readonly Family<Subject>[],
  subjects: readonly Subject[],
  identities: readonly string[] = [],
): string {
  const formatFamily = ({ name: suffix, help, samples }: Family<Subject>): string => {
    const name = PREFIX + suffix;
    const lines = [`# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n`];
    const add = (value: Value, labels: string): void => {
      if (value !== null && value !== undefined)
        lines.push(labels ? `${name}{${labels}} ${+value}\n` : `${name} ${+value}\n`);
    };
    subjects.forEach((subject, index) => {
      const found = samples(subject);
      const own = identities[index] ?? '';
      if (typeof found !== 'object' || found === null) add(found, own);
      else for (const [value, more] of found) add(value, [own, textOf(more)].filter(Boolean).join(','));
    });
    return lines.join('');
  };
  return families.map(formatFamily).join('');
}

function textOf(labels: Labels): string {
  const escaped = (value = ''): string => value.replace(/["\\\n]/g, (found) => (found === '\n' ? '\\n' : `\\${found}`));
  return Object.keys(labels)
    .map((label) => `${label}="${escaped(labels[label])}"`)
    .join(',');
}
