import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Reloader } from '../../../plugin/config/reloader.js';
import { TestClock } from '../../support/clock.js';
import { configFile, ENV, recordingLog } from './files.js';

const GOOD = `upstreams:
  - name: orders
    tags:
      app: orders
      env: prod
  - name: payments
    tags: {app: payments}
    port: 8080
`;

function follow(file) {
  const clock = new TestClock();
  const log = recordingLog();
  const applied = [];
  const outcomes = [];
  const reloader = new Reloader(file, ENV, clock);
  reloader.start({ log, observe: ({ ok }) => outcomes.push(ok), apply: (settings) => applied.push(settings) });
  return { reloader, clock, log, applied, outcomes, at: (name) => join(dirname(file), name) };
}

describe('a change is applied once', () => {
  it('after an edit', () => {
    const file = configFile('region: eu-west-1\n');
    const { clock, applied } = follow(file);
    writeFileSync(file, 'region: eu-north-1\n');
    clock.advance(60_000);
    expect(applied.map(({ region }) => region)).toEqual(['eu-north-1']);
  });

  it('after a rename', () => {
    const file = configFile('region: eu-west-1\n', { next: 'region: eu-west-2\n' });
    const { clock, applied, at } = follow(file);
    renameSync(at('next'), file);
    clock.advance(1000);
    expect(applied.map(({ region }) => region)).toEqual(['eu-west-2']);
  });

  it("after Kubernetes swaps a volume's symlink", () => {
    const file = configFile('', { 'v1/config': 'region: eu-west-1\n', 'v2/config': 'region: eu-west-2\n' });
    rmSync(file);
    symlinkSync('v1', join(dirname(file), '..data'));
    symlinkSync('..data/config', file);
    const { clock, applied, at } = follow(file);
    symlinkSync('v2', at('..data_tmp'));
    renameSync(at('..data_tmp'), at('..data'));
    clock.advance(1000);
    expect(applied.map(({ region }) => region)).toEqual(['eu-west-2']);
  });

  it('after a key file changes, or appears later than the file that names it', () => {
    const file = configFile('gateway: {key_file: a}\n', { a: 'one' });
    const { clock, applied, at } = follow(file);
    writeFileSync(at('a'), 'second');
    clock.advance(1000);
    writeFileSync(file, 'gateway: {key_file: late}\n');
    clock.advance(1000);
    writeFileSync(at('late'), 'third');
    clock.advance(1000);
    expect(applied.map(({ gateway }) => gateway.key)).toEqual(['second', 'third']);
  });
});

describe('the last good configuration stays', () => {
  it('when the file is empty, broken or gone, and each is reported once', () => {
    const file = configFile(GOOD);
    const { clock, applied, outcomes, log } = follow(file);
    for (const damage of [() => writeFileSync(file, ''), () => writeFileSync(file, 'a: ['), () => rmSync(file)]) {
      damage();
      clock.advance(60_000);
    }
    writeFileSync(file, GOOD);
    clock.advance(1000);
    expect(applied).toEqual([]);
    expect(outcomes).toEqual([false, false, false, true]);
    expect(log.said('refused')[0].problems).toEqual([`${file}: is empty`]);
  });

  it('wherever a rewrite pauses, even if a reload is asked for just then', () => {
    const file = configFile(GOOD);
    const { reloader, clock, applied } = follow(file);
    for (let length = 0; length < GOOD.length; length++) {
      writeFileSync(file, GOOD.slice(0, length));
      reloader.reload();
      clock.advance(4000);
      writeFileSync(file, GOOD);
      clock.advance(1000);
    }
    expect(applied).toEqual([]);
  });

  it('while different content is still arriving', () => {
    const file = configFile('region: eu-west-1\n');
    const { clock, applied } = follow(file);
    for (let length = 0; length <= GOOD.length; length++) {
      writeFileSync(file, GOOD.slice(0, length));
      clock.advance(400);
    }
    clock.advance(1000);
    expect(applied.map(({ upstreams }) => upstreams.length)).toEqual([2]);
  });

  it('for good when the file was cut inside a line', () => {
    const file = configFile(GOOD);
    const { clock, applied, log } = follow(file);
    writeFileSync(file, GOOD.replace(/80\n$/, ''));
    clock.advance(600_000);
    expect(applied).toEqual([]);
    expect(log.said('refused')[0].problems[0]).toContain(':8: ends in the middle of a line');
  });
});

describe('a reload', () => {
  it('takes the removal of the last declaration once the file has stood still', () => {
    const file = configFile(GOOD);
    const { clock, applied } = follow(file);
    writeFileSync(file, GOOD.slice(0, GOOD.indexOf('  - name: payments')));
    clock.advance(6000);
    expect(applied.map(({ upstreams }) => upstreams.length)).toEqual([1]);
  });

  it('names the keys that need a restart, keeps them, and applies the rest', () => {
    const file = configFile('etcd: {endpoints: "http://127.0.0.1:1"}\n');
    const { reloader, log } = follow(file);
    writeFileSync(file, 'listen: 1\nowner: b\netcd: {endpoints: "http://127.0.0.1:2", prefix: /b}\n');
    expect(reloader.reload()).toBe(true);
    expect(log.said('restart')[0].keys).toEqual(['listen', 'owner', 'etcd.prefix']);
    expect(reloader.settings).toMatchObject({
      listen: { port: 9280 },
      owner: 'default',
      etcd: { endpoints: ['http://127.0.0.1:2'], prefix: '/apisix' },
    });
  });

  it('does nothing after a stop', () => {
    const file = configFile('region: eu-west-1\n');
    const { reloader, clock, applied } = follow(file);
    reloader.stop();
    writeFileSync(file, GOOD);
    clock.advance(60_000);
    expect([reloader.reload(), applied]).toEqual([false, []]);
  });
});
