/** What Prometheus's ec2_sd spends on the same fleet, in its cheapest set-up: one job, which scrapes nothing. */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import { listen, shut } from '../../../examples/sandbox/gateway.js';
import { runProgram, startProgram } from '../../support/process.js';
import { temporaryFile } from './controller.js';
import { atEnd, mean, until } from './run.js';

const PROMETHEUS_KEY = 'AKIDPROMETHEUS';

/** The mean of its refreshes, once it is warm. Gives `undefined` without `prometheus` on the PATH. */
export async function measurePrometheus(aws, { refreshes, intervalMs }) {
  const about = await runProgram('prometheus', ['--version']).catch(() => undefined);
  if (about === undefined) return undefined;

  const discovery = {
    endpoint: aws.url,
    region: aws.env.AWS_REGION,
    access_key: PROMETHEUS_KEY,
    secret_key: 'not-a-secret',
    refresh_interval: `${intervalMs}ms`,
  };
  const dropAll = { action: 'drop', source_labels: ['__address__'], regex: '.*' };
  const job = { job_name: 'ec2', ec2_sd_configs: [discovery], relabel_configs: [dropAll] };
  const file = temporaryFile('prometheus.yml', { scrape_configs: [job] });
  const spare = createServer();
  const address = `127.0.0.1:${await listen(spare)}`;
  await shut(spare);
  const flags = [`--config.file=${file}`, `--storage.tsdb.path=${dirname(file)}/data`];
  const child = startProgram('prometheus', [...flags, `--web.listen-address=${address}`], { env: aws.env });
  atEnd(() => child.stop('SIGKILL'));
  await until('Prometheus to start', () => child.output.includes('ready to receive web requests'));

  async function afterRefresh(count) {
    const look = async () => {
      const text = await (await fetch(`http://${address}/metrics`)).text();
      const metric = (name) => Number(text.split(`\n${name} `)[1]?.split('\n')[0] ?? 0);
      if (metric('prometheus_sd_refresh_failures_total{mechanism="ec2"}') > 0) {
        throw new Error(`Prometheus could not list the fleet: ${child.output.slice(-500)}`);
      }
      const done = metric('prometheus_sd_refresh_duration_seconds_count{mechanism="ec2"}');
      const targets = metric('prometheus_sd_discovered_targets{config="ec2",name="scrape"}');
      return done >= count && targets > 0 && { done, targets, cpuSeconds: metric('process_cpu_seconds_total') };
    };
    return until(`refresh ${count} of Prometheus`, look, { everyMs: 500, limitMs: 600_000 });
  }

  // Its targets show only some seconds after the first refresh, so the count starts at the end of the second.
  let last = await afterRefresh(2);
  const samples = [];
  while (samples.length < refreshes) {
    const before = last;
    last = await afterRefresh(before.done + 1);
    samples.push((last.cpuSeconds - before.cpuSeconds) / (last.done - before.done));
  }
  const peakKibibytes = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1];
  await child.stop('SIGKILL');
  const calls = aws.calls.filter((call) => call.accessKeyId === PROMETHEUS_KEY && call.action === 'DescribeInstances');
  return {
    version: /version (\S+)/.exec(about.output)[1],
    targets: last.targets,
    cpuSeconds: mean(samples),
    calls: Math.floor(calls.length / last.done),
    peakBytes: Number(peakKibibytes) * 1024,
  };
}
