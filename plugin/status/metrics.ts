/**
 * Prometheus metrics. What happens is counted as it happens; what is, is read from the controller at each scrape, so
 * no series outlives its upstream or this replica's leadership.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Registry } from 'prom-client';
import type { Observer } from '../model/events.js';
import type { Overview } from '../model/status.js';
import { countInto } from './counters.js';
import { type Family, OF_CONTROLLER, OF_PROCESS, OF_UPSTREAM, PREFIX, type Tally } from './gauges.js';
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
      const upstreams = readUpstreams(now).map((each) => ({ ...each, tally: tallies.get(each.upstream_id) }));
      // A scrape of thousands of upstreams must not hold up an event for long.
      await nextTurn();
      return [
        format(OF_PROCESS, [{ leads: now.role === 'leader', historyFails: historyFails() }]),
        format(OF_CONTROLLER, controllers),
        format(OF_UPSTREAM, upstreams, ({ name, upstream_id }) => ({ name, upstream_id })),
        await counted.metrics(),
      ].join('');
    },
  };
}

type Labels = Readonly<Record<string, string>>;

/** Not by prom-client, which checks, hashes and escapes the labels of every sample anew, at ten times the cost. */
function format<Subject>(
  families: readonly Family<Subject>[],
  subjects: readonly Subject[],
  identify: (subject: Subject) => Labels = () => ({}),
): string {
  const identified = subjects.map((subject) => ({ subject, own: withLabels('', identify(subject)) }));
  let text = '';
  for (const family of families) {
    const name = PREFIX + family.name;
    text += `# HELP ${name} ${family.help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n`;
    for (const { subject, own } of identified) {
      for (const [value, more] of family.samples(subject)) {
        if (value === null || value === undefined) continue;
        const labels = more ? withLabels(own, more) : own;
        text += labels ? `${name}{${labels}} ${Number(value)}\n` : `${name} ${Number(value)}\n`;
      }
    }
  }
  return text;
}

function withLabels(before: string, labels: Labels): string {
  let text = before;
  for (const label in labels) {
    const value = labels[label]?.replace(/["\\\n]/g, (found) => (found === '\n' ? '\\n' : `\\${found}`));
    text += `${text ? ',' : ''}${label}="${value}"`;
  }
  return text;
}
