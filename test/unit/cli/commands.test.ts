import { once } from 'node:events';
import { createServer } from 'node:http';
import { userInfo } from 'node:os';
import { describe, expect, it, onTestFinished } from 'vitest';
import { CommandError } from '../../../plugin/model/operations.js';
import { AT, condition, event, KEY, node, READ_KEY, serve, source, upstream } from '../status/fixtures.js';
import { invoke } from './invoke.js';

const from = '127.0.0.1';

async function controller(options) {
  const server = await serve(options);
  const env = { APISIX_EC2_URL: server.url, APISIX_ADMIN_KEY: KEY };
  const cli = (line, more = {}) => invoke(line.split(' '), { ...more, env: { ...env, ...more.env } });
  return { ...server, cli };
}

describe('status', () => {
  it('lists the upstreams, with a word on those in trouble', async () => {
    const trouble = { reason: 'Throttled', message: 'slow down', fresh: false, sources: [source({ instances: null })] };
    const { cli } = await controller({
      upstreams: [
        upstream('orders'),
        upstream('web', { ...trouble, conditions: [condition('warning', 'Throttled', 'slow down')] }),
      ],
    });
    const { code, stdout } = await cli('status');
    expect(code).toBe(0);
    expect(stdout).toMatch(/^orders +Discovered +2 +0 +2 +2 +yes +yes +\d+d ago/m);
    expect(stdout).toMatch(/^web +Throttled +\? +0 +2 +2 +yes +no /m);
    expect(stdout).toMatch(/^web +warning +Throttled +\d+d ago +slow down$/m);
    expect((await cli('status --check')).code).toBe(1);
    expect((await cli('status orders --check')).code).toBe(0);
  });

  it('shows the watch, a dead queue, drains and nameless declarations', async () => {
    const { cli, state } = await controller();
    expect((await cli('status --check')).code).toBe(0);
    Object.assign(state.status, {
      watching: true,
      queue: { healthy: false, polled_at: null, error: 'access denied' },
      drains: [{ instance_id: 'i-07', group: 'web', hook: 'bye', phase: 'draining', since: AT, error: null }],
      conditions: [
        condition('warning', 'QueueFailing', 'access denied'),
        condition('warning', 'UnusableResource', 'routes/7: name: is required'),
      ],
    });
    const { code, stdout } = await cli('status --check');
    expect(code).toBe(1);
    expect(stdout).toContain('etcd watch live');
    expect(stdout).toContain('queue down, polled never');
    expect(stdout).toMatch(/^warning +QueueFailing .* access denied\n +Check the queue's .* apisix-ec2 doctor$/m);
    expect(stdout).toMatch(/i-07 +web +bye +draining/);
    expect(stdout).toContain('routes/7: name: is required');
  });

  it('of one upstream sets what is stored beside what is desired, with its sources, holds and changes', async () => {
    const fields = {
      synced: false,
      desired_nodes: [node(2), node(3)],
      sources: [
        source(),
        source({ region: 'eu-west-1', share: 5, error: { reason: 'Throttled', message: 'slow down' } }),
      ],
      held: { kind: 'removal', instances: ['i-02'] },
      ejected: ['i-09'],
      waiting: 4,
    };
    const { stdout } = await (await controller({ upstreams: [upstream('orders', fields)] })).cli('status orders');
    expect(stdout).toMatch(/^i-01 .* stored, not desired\ni-02 .* stored\ni-03 .* desired, not stored$/m);
    expect(stdout).toMatch(/^1 +eu-west-1 .* 5% /m);
    expect(stdout).toContain('source 1: Throttled slow down');
    expect(stdout).toContain('removal of i-02; to let it go: apisix-ec2 approve orders');
    expect(stdout).toMatch(/Ejected +i-09/);
    expect(stdout).toMatch(/Waiting +4 instances/);
    expect(stdout).toMatch(/\+ i-02 +127.0.0.2:8080 +running\n +~ retries: \(none\) -> 2/);
  });

  it('shows launches, evacuations and the gateways that follow the feed', async () => {
    const { cli, state } = await controller();
    Object.assign(state.status, {
      launches: [
        {
          instance_id: 'i-08',
          group: 'web',
          hook: 'hi',
          phase: 'probing',
          since: AT,
          error: null,
          message: 'answered 503',
        },
      ],
      evacuations: [{ zone: 'use1-az1', since: AT, until: null, kept: ['orders'] }],
      gateways: [{ id: 'edge-1', pollers: 2, polled_at: AT, lag_ms: 1500 }],
    });
    const { stdout } = await cli('status');
    expect(stdout).toMatch(/^i-08 +web +hi +probing .* answered 503$/m);
    expect(stdout).toMatch(/^use1-az1 .* orders$/m);
    expect(stdout).toMatch(/^edge-1 +2 .* 1\.5s$/m);
  });

  it('shows the floor, a hand-over, health and warnings', async () => {
    const nodes = [
      node(1, { health: 'healthy' }),
      node(2, { health: 'unhealthy', health_since: AT, last_answer: 'answered 500' }),
    ];
    const counts = { desired: 2, stored: 2, healthy: 1, unhealthy: 1 };
    const fields = {
      nodes,
      counts,
      floor: 3,
      handover: { since: AT, nodes: 2 },
      conditions: [condition('info', 'Advisory', 'a warm pool')],
    };
    const { cli } = await controller({ upstreams: [upstream('orders', fields), upstream('web')] });
    const { stdout } = await cli('status orders');
    expect(stdout).toMatch(
      /^Floor +3 nodes\nHealth +1 healthy, 1 unhealthy\nHand-over +2 old nodes .*approve orders$/m,
    );
    expect(stdout).toMatch(/^info +Advisory .* a warm pool$/m);
    expect(stdout).toMatch(/^i-02 .* unhealthy +\d+d ago +answered 500$/m);
    expect((await cli('status')).stdout).toMatch(
      /HEALTHY.*\norders .* 2 +1 +yes.*\nweb .* 2 +- +yes.*\n\nNAME.*\norders +info +Advisory .* a warm pool/,
    );
  });

  it.each([
    ['critical', 'RequestsFailing', 1],
    ['warning', 'EmptySource', 1],
    ['warning', 'AddedLater', 1],
    ['info', 'HandingOver', 1],
    ['info', 'EmptySource', 0],
    ['info', 'Ejected', 0],
  ])('with --check and the condition %s %s exits with %i', async (severity, reason, code) => {
    const { cli } = await controller({
      upstreams: [upstream('orders', { conditions: [condition(severity, reason)] })],
    });
    expect([(await cli('status --check')).code, (await cli('status orders --check')).code]).toEqual([code, code]);
  });

  it('with --check does not take a controller that sends no conditions for healthy', async () => {
    const { cli, state } = await controller({ upstreams: [upstream('orders', { conditions: undefined })] });
    state.status.conditions = undefined;
    for (const command of ['status --check', 'status orders --check']) {
      expect(await cli(command)).toMatchObject({ code: 1, stderr: expect.stringContaining('too old') });
    }
  });

  it('reads an older controller, and adds nothing to its JSON', async () => {
    const { counts, floor, handover, unmet, warnings, declaration, ...older } = upstream('orders');
    const { cli } = await controller({ upstreams: [older] });
    expect((await cli('status orders')).stdout).toMatch(/^Stored +2 nodes/m);
    expect(JSON.parse((await cli('wait orders --json')).stdout)).toEqual(older);
    expect(await cli('wait orders --strict')).toMatchObject({ code: 1, stderr: expect.stringContaining('too old') });
  });

  it("with --json keeps a newer controller's fields and reasons", async () => {
    const newer = upstream('orders', { reason: 'Novel', added_later: 1 });
    const { cli } = await controller({ upstreams: [newer] });
    expect(JSON.parse((await cli('status orders --json')).stdout)).toEqual(newer);
    expect(JSON.parse((await cli('status --json')).stdout).upstreams).toEqual([newer]);
  });

  it('takes a name as text, not as a path', async () => {
    const { cli } = await controller({ upstreams: [upstream('orders'), upstream('..')] });
    expect(JSON.parse((await cli('status .. --json')).stdout).name).toBe('..');
    expect(await cli('status orders/explain')).toMatchObject({ code: 4, stdout: '' });
  });
});

describe('output', () => {
  it.each([
    [{ isTTY: true }, true],
    [{ isTTY: false }, false],
    [{ isTTY: true, env: { NO_COLOR: '1' } }, false],
    [{ isTTY: true, env: { TERM: 'dumb' } }, false],
  ])('with %j has colour: %s', async (options, coloured) => {
    const { cli } = await controller();
    expect((await cli('status', options)).stdout.includes('\x1b[')).toBe(coloured);
  });

  it("keeps a tag's control characters from the terminal, and their value in JSON", async () => {
    const text = 'a\x1b[2J\r\nb\x9b\u202e\u{e0041}';
    const { cli, state, operations } = await controller({ upstreams: [upstream('orders', { message: text })] });
    state.verdicts[1].message = text;
    operations.command = () => Promise.reject(new CommandError('refused', text));
    for (const line of ['status orders', 'explain orders', 'explain orders --json', 'freeze orders']) {
      const { stdout, stderr } = await cli(line);
      expect(stdout + stderr, line).toMatch(/^[ -~\n]+$/);
      expect(stdout + stderr, line).toContain('a\\u001b[2J');
    }
    expect(JSON.parse((await cli('explain orders --json')).stdout).message).toBe(text);
  });
});

describe('explain', () => {
  it('gives a verdict on each instance, or on the one named', async () => {
    const { cli } = await controller();
    expect((await cli('explain orders')).stdout).toMatch(
      /i-01 +127.0.0.1:8080 +in +Admitted.*\ni-03 +- +out +NearMiss/,
    );
    expect((await cli('explain orders i-03')).stdout).not.toContain('i-01');
  });
});

describe('history', () => {
  it('tells who ordered what and why, and what an edit changed', async () => {
    const { cli, history } = await controller();
    history.record(event({ kind: 'command', command: 'eject', message: 'ejected', reason: 'leaks\x1b[2J', from }));
    history.record(
      event({
        kind: 'declaration',
        instance_id: null,
        message: 'edited',
        old: { port: 80, name: 'orders' },
        new: { port: 81, name: 'orders' },
      }),
    );
    const { stdout } = await cli('history orders');
    expect(stdout).toContain('ejected, because: leaks\\u001b[2J (from 127.0.0.1)');
    expect(stdout).toMatch(/edited\n +port: 80 -> 81\n$/);
    expect(JSON.parse((await cli('history orders i-01 --json')).stdout).events).toHaveLength(1);
  });

  it('tells how bad a condition was, and when it ended', async () => {
    const { cli, history } = await controller();
    const condition = { kind: 'condition', reason: 'RequestsFailing', message: 'many failed', severity: 'critical' };
    for (const ended of [undefined, true]) history.record(event({ ...condition, ended }));
    expect((await cli('history')).stdout).toMatch(/critical: RequestsFailing: many failed\n.*ended: RequestsFailing/);
  });

  it('filters on the controller, and says how to get the earlier page', async () => {
    const { cli, history } = await controller();
    history.record(event({ kind: 'command', message: 'eject i-01', from, by: 'ada' }));
    history.record(event({ message: 'joined', address: '127.0.0.7:80' }));
    history.record(event({ message: 'other', instance_id: 'i-02' }));
    const { stderr } = await cli('history --limit 2');
    for (const filter of ['--kind command,hook', '--grep ADA', /--before \d+/.exec(stderr)[0]]) {
      expect((await cli(`history ${filter}`)).stdout).toMatch(/WHAT\n.*\(from 127.0.0.1, who claims to be ada\)\n$/);
    }
    expect((await cli('history --address 127.0.0.7 --kind join')).stdout).toMatch(/WHAT\n.*joined\n$/);
    expect((await cli('history --until 1h')).stdout).toBe('No event matches.\n');
    expect((await cli('history --kind jion')).stderr).toContain('kind: expected one or more of join');
  });

  it('takes an instance alone, a span of time and a limit', async () => {
    const { cli, history } = await controller();
    history.record(
      event({ instance_id: 'i-0123abcd', message: 'early', at: new Date(Date.now() - 7_200_000).toISOString() }),
    );
    history.record(event({ message: 'late' }));
    expect((await cli('history i-0123abcd')).stdout).toMatch(/WHAT\n.*early\n$/);
    expect((await cli('history --since 1h')).stdout).toMatch(/WHAT\n.*late\n$/);
    expect((await cli('history --limit 1')).stderr).toContain('the latest 1');
    expect((await cli('history nothing')).code).toBe(4);
  });
});

describe('steering', () => {
  it.each([
    ['freeze orders', ['orders', { kind: 'freeze', from }], 'To undo: apisix-ec2 unfreeze orders'],
    ['unfreeze orders', ['orders', { kind: 'unfreeze', from }], 'Unfroze orders. ec2-orders has 2 nodes.'],
    ['eject orders i-01', ['orders', { kind: 'eject', instanceId: 'i-01', from }], 'apisix-ec2 restore orders i-01'],
    ['restore orders i-01', ['orders', { kind: 'restore', instanceId: 'i-01', from }], 'Restored i-01.'],
    ['approve orders', ['orders', { kind: 'approve', from }], 'Approved.'],
    ['freeze orders --reason=incident', ['orders', { kind: 'freeze', reason: 'incident', from }], 'Froze'],
    [
      'evacuate use1-az1 --for 2h --reason=drill',
      ['evacuate', { zone: 'use1-az1', durationMs: 7_200_000, reason: 'drill', from }],
      'To undo: apisix-ec2 evacuate use1-az1 --cancel',
    ],
    ['evacuate use1-az1 --cancel', ['evacuate', { zone: 'use1-az1', cancel: true, from }], 'no longer evacuated'],
    ['refresh orders', ['refresh', 'orders'], 'Discovered'],
    ['refresh', ['refresh', undefined], 'Discovered'],
  ])('%s reaches the controller once', async (line, call, words) => {
    const { cli, state } = await controller();
    expect(await cli(line)).toEqual({ code: 0, stdout: expect.stringContaining(words), stderr: '' });
    expect(state.calls).toEqual([
      line.startsWith('refresh') ? call : [call[0], { ...call[1], by: userInfo().username }],
    ]);
  });

  it('passes on what an evacuation could not do', async () => {
    const { cli, operations } = await controller();
    operations.evacuate = async () => ['orders keeps its nodes'];
    expect((await cli('evacuate use1-az1')).stdout).toContain('warning: orders keeps its nodes');
  });

  it('is beyond the read key, which can look and wait', async () => {
    const { cli, state } = await controller();
    const env = { APISIX_EC2_API_KEY: READ_KEY };
    for (const line of ['status', 'explain orders', 'history', 'wait orders --strict'])
      expect((await cli(line, { env })).code, line).toBe(0);
    expect(await cli('freeze orders', { env })).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('this is the read key'),
    });
    expect(state.calls).toEqual([['scan']]);
  });

  it('fails a refresh whose listing failed', async () => {
    const { cli } = await controller({ upstreams: [upstream('orders', { fresh: false, reason: 'Throttled' })] });
    expect((await cli('refresh')).code).toBe(1);
  });

  it.each([
    ['refused', 1],
    ['not-ready', 3],
    ['not-found', 4],
    ['unconfirmed', 5],
  ])('exits after %s with %i', async (kind, code) => {
    const { cli, operations } = await controller();
    operations.command = () => Promise.reject(new CommandError(kind, 'its words'));
    expect(await cli('freeze orders')).toEqual({ code, stdout: '', stderr: 'error: its words\n' });
    expect(JSON.parse((await cli('freeze orders --json')).stdout)).toEqual({ error: kind, message: 'its words' });
  });
});

describe('reaching the controller', () => {
  it('tells a wrong key, a stopped controller and another server apart', async () => {
    const { cli, close } = await controller();
    const wrongKey = await cli('status', { env: { APISIX_ADMIN_KEY: 'my-secret' } });
    expect(wrongKey).toMatchObject({ code: 3, stderr: expect.stringContaining('refused the key') });
    expect(wrongKey.stderr).not.toContain('my-secret');

    const other = createServer((_request, response) => response.end('<html>')).listen(0, '127.0.0.1');
    onTestFinished(() => void other.close());
    await once(other, 'listening');
    const foreign = await cli(`status --url http://127.0.0.1:${other.address().port}`);
    expect(foreign).toMatchObject({ code: 3, stderr: expect.stringContaining('not as an apisix-ec2 controller') });

    await close();
    expect(await cli('status')).toMatchObject({ code: 3, stderr: expect.stringContaining('cannot reach') });
  });

  it('goes from a standby to the leader that it names', async () => {
    const [standby, leader] = [await controller(), await controller()];
    standby.replica.view = { role: 'standby', ready: true, leaderUrl: leader.url };
    expect(await standby.cli('freeze orders')).toMatchObject({ code: 0, stderr: expect.stringContaining(leader.url) });
    expect(leader.state.calls).toMatchObject([['orders', { kind: 'freeze', from }]]);
    expect((await standby.cli('status')).stdout).toContain(`leader at ${leader.url}`);
  });

  it('goes no further when that is a standby too', async () => {
    const [first, second, third] = [await controller(), await controller(), await controller()];
    first.replica.view = { role: 'standby', ready: true, leaderUrl: second.url };
    second.replica.view = { role: 'standby', ready: true, leaderUrl: third.url };
    expect(await first.cli('freeze orders')).toMatchObject({ code: 3, stderr: expect.stringContaining(third.url) });
    expect(third.state.calls).toEqual([]);
  });

  it.each([undefined, 'not a URL'])('tells the operator when the leader is at %s', async (leaderUrl) => {
    const { cli, replica } = await controller();
    replica.view = { role: 'standby', ready: true, leaderUrl };
    expect(await cli('status')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('Name the leader with --url'),
    });
  });
});

describe('wait', () => {
  it('does not take the old declaration for the new', async () => {
    const { cli, state, operations } = await controller();
    operations.scan = async () => {
      state.upstreams = [upstream('orders', { serving: false, reason: 'NotReady', message: '3 are booting' })];
    };
    const { code, stderr } = await cli('wait orders --timeout 2s');
    expect(code).toBe(5);
    expect(stderr).toContain('orders is not serving after 2s. NotReady: 3 are booting');
  });

  it('says that a canary has no nodes, and with --strict waits for them', async () => {
    const { cli, state } = await controller({ upstreams: [upstream('orders', { unmet: ['source 1 has no nodes'] })] });
    expect(await cli('wait orders')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('source 1 has no nodes'),
    });
    expect(await cli('wait orders --strict --timeout 2s')).toMatchObject({
      code: 5,
      stderr: expect.stringContaining('is not fully serving after 2s. source 1 has no nodes'),
    });
    const waiting = cli('wait orders --strict');
    await expect.poll(() => state.calls).toHaveLength(3);
    state.upstreams = [upstream('orders')];
    expect(await waiting).toMatchObject({ code: 0, stdout: 'orders is serving with 2 nodes.\n' });
  });

  it('outlasts a name that is not there yet, and scans only once', async () => {
    const { cli, state, operations } = await controller({ upstreams: [] });
    const find = operations.upstream;
    const later = [[], [upstream('orders', { serving: false })], [upstream('orders')]];
    operations.upstream = (name) => {
      state.upstreams = later.shift();
      return find(name);
    };
    expect(await cli('wait orders')).toMatchObject({ code: 0, stdout: 'orders is serving with 2 nodes.\n' });
    expect(later).toEqual([]);
    expect(state.calls).toEqual([['scan']]);
  });

  it('outlasts a controller that restarts, and has the new one scan', async () => {
    const first = await controller({ upstreams: [] });
    const waiting = first.cli('wait orders');
    await expect.poll(() => first.state.calls).toEqual([['scan']]);
    await first.close();
    const port = Number(new URL(first.url).port);
    const dying = createServer().on('connection', (socket) => socket.destroy());
    await once(dying.listen(port, '127.0.0.1'), 'connection');
    await once(dying.close(), 'close');
    const second = await controller({ port });
    expect((await waiting).code).toBe(0);
    expect(second.state.calls).toEqual([['scan']]);
  });

  it('ends at its timeout when the scan hangs', async () => {
    const { cli, operations } = await controller();
    operations.scan = () => new Promise(() => {});
    expect(await cli('wait orders --timeout 100ms')).toMatchObject({
      code: 5,
      stderr: expect.stringContaining('scan'),
    });
  });

  it('does not wait for a wrong key to become right', async () => {
    const { cli } = await controller();
    expect((await cli('wait orders', { env: { APISIX_ADMIN_KEY: 'wrong' } })).code).toBe(3);
  });
});
