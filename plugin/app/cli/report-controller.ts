/** How the controller's own status reads on a terminal. */
import { count } from '../../lib/words.js';
import type { StatusReply } from '../../status/wire.js';
import { age, printConditions, type Row, section } from './report.js';
import { type Terminal, toned } from './terminal.js';

function trafficText({ traffic: { enabled, gateways } }: StatusReply): string {
  if (!enabled) return 'not measured, since there is no gateway_key';
  const reporting = gateways.filter(({ workers }) => workers > 0).length;
  return reporting === 0 ? 'not measured, since no gateway reports' : `reported by ${count(reporting, 'gateway')}`;
}

function queueText({ healthy, polled_at }: NonNullable<StatusReply['queue']>, now: number): string {
  if (healthy && polled_at === null) return 'the first poll of the queue is under way';
  return `queue ${healthy ? '' : 'down, '}polled ${age(polled_at, now)}`;
}

export function printController(terminal: Terminal, url: string, status: StatusReply, now: number): void {
  const { queue } = status;
  const rows: Row[] = [
    ['Controller', `leader at ${url}, owner ${status.owner}`],
    ['Gateway', `scanned ${age(status.scanned_at, now)}, etcd watch ${status.watching ? 'live' : 'off'}`],
  ];
  if (queue !== null) rows.push(['Events', queueText(queue, now)]);
  terminal.table([...rows, ['Traffic', trafficText(status)]]);
  printConditions(terminal, status.conditions, now);
  section(
    terminal,
    ['DRAINING', 'GROUP', 'HOOK', 'PHASE', 'SINCE', 'ERROR'],
    status.drains.map((d) => [d.instance_id, d.group, d.hook, d.phase, age(d.since, now), toned('bad', d.error ?? '')]),
  );
  section(
    terminal,
    ['LAUNCHING', 'GROUP', 'HOOK', 'PHASE', 'SINCE', 'WAITS FOR'],
    status.launches.map((l) => [
      l.instance_id,
      l.group,
      l.hook,
      l.phase,
      age(l.since, now),
      l.error === null ? l.message : toned('bad', l.error),
    ]),
  );
  section(
    terminal,
    ['EVACUATED', 'SINCE', 'UNTIL', 'STILL SERVING THERE'],
    status.evacuations.map((e) => [
      e.zone,
      age(e.since, now),
      e.until ?? 'it is cancelled',
      toned('warn', e.kept.join(', ')),
    ]),
  );
  section(
    terminal,
    ['GATEWAY', 'POLLERS', 'POLLED', 'LAG'],
    status.gateways.map((g) => [
      g.id,
      `${g.pollers}`,
      age(g.polled_at, now),
      g.lag_ms === 0 ? 'none' : toned('warn', `${(g.lag_ms / 1000).toFixed(1)}s`),
    ]),
  );
}
