import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { locate } from '../../../plugin/app/cli/connect.js';
import { invoke, temporaryFile } from './invoke.js';

const COMMANDS =
  'run validate doctor plan lua-path status explain wait refresh freeze unfreeze approve eject restore history evacuate';

describe('help', () => {
  it('lists every command and the exit codes', async () => {
    const { code, stdout } = await invoke(['--help']);
    expect(code).toBe(0);
    for (const name of COMMANDS.split(' ')) expect(stdout).toMatch(new RegExp(`^  ${name} `, 'm'));
    expect(stdout).toContain('Exit codes:');
  });

  it.each(COMMANDS.split(' '))('of %s has an example', async (name) => {
    const { code, stdout } = await invoke([name, '--help']);
    expect(code).toBe(0);
    expect(stdout).toMatch(new RegExp(`Examples?:\n  apisix-ec2 ${name}`));
    expect(stdout.includes('--json')).toBe(name !== 'run');
  });
});

describe('a mistake on the command line', () => {
  it.each([
    [[], 'Usage:'],
    [['statsu'], 'Did you mean status?'],
    [['explain'], "missing required argument 'name'"],
    [['wait', ''], 'It is empty'],
    [['wait', 'orders', '--timeout', '30'], 'a duration with a unit'],
    [['eject', 'orders', '127.0.0.500'], 'an id such as'],
    [['evacuate', 'US East'], "a zone's id or name"],
    [['evacuate', 'use1-az1', '--for', '2'], 'a duration with a unit'],
    [['evacuate', 'use1-az1', '--for', '2h', '--cancel'], 'cannot be used with'],
    [['history', '--since', 'yesterday'], 'a duration such as 2h, or a time'],
    [['history', '--before', 'noon'], 'the id that an earlier call printed'],
    [['history', '--limit', '0'], 'a whole number from 1'],
    [['freeze', 'orders', '--reason', 'x'.repeat(501)], '500 characters at most'],
    [['freeze', 'orders', 'web'], 'too many arguments'],
    [['status', '--url', 'localhost'], '--url: expected an address'],
    [['status', '--url', 'http://127.0.0.1:1'], 'no key for the controller'],
    [['status', '--config', '/no/such.yaml'], '/no/such.yaml'],
    [['\x1b[2J'], '\\u001b[2J'],
  ])('%j exits with 2 and says why', async (args, words) => {
    const { code, stdout, stderr } = await invoke(args);
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toContain(words);
    expect(stderr).not.toMatch(/^\s+at /m);
  });
});

describe('the controller', () => {
  const fileWith = (fields) =>
    temporaryFile('c.yaml', { gateway: { url: 'http://127.0.0.1:1', key: 'admin' }, ...fields });

  it.each([
    [{}, 'http://127.0.0.1:9280'],
    [{ APISIX_EC2_LISTEN: '9300' }, 'http://127.0.0.1:9300'],
    [{ APISIX_EC2_LISTEN: '0.0.0.0:9300' }, 'http://127.0.0.1:9300'],
    [{ APISIX_EC2_LISTEN: '::1:9300' }, 'http://[::1]:9300'],
    [{ APISIX_EC2_LISTEN: '9300', APISIX_EC2_URL: 'https://127.0.0.2/ec2' }, 'https://127.0.0.2/ec2'],
  ])('under %j is at %s', (env, url) => {
    expect(locate({ env: { ...env, APISIX_ADMIN_KEY: 'admin' } })).toEqual({ url, key: 'admin' });
  });

  it('is found from its own file, with its own key', () => {
    expect(locate({ env: {}, config: fileWith({ listen: '[::]:9300' }) })).toEqual({
      url: 'http://127.0.0.1:9300',
      key: 'admin',
    });
    expect(locate({ env: {}, config: fileWith({ api_key: 'own' }) }).key).toBe('own');
    expect(() => locate({ env: {}, config: fileWith({ listen: '127.0.0.1:0' }) })).toThrow('give --url');
  });

  it('can be named outright while its file is broken', () => {
    const target = locate({
      env: { APISIX_EC2_API_KEY: 'own' },
      config: temporaryFile('c.yaml', '{'),
      url: 'http://[::1]:1',
    });
    expect(target).toEqual({ url: 'http://[::1]:1', key: 'own' });
  });
});

describe('validate', () => {
  const good = 'region: us-east-1\nupstreams:\n  - name: orders\n    tags: { app: orders }\n';

  it('passes a file whose secrets are elsewhere, with a warning', async () => {
    const file = temporaryFile('good.yaml', good);
    const { code, stdout, stderr } = await invoke(['validate', file]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: `${file}: valid, with 1 declaration\n` });
    expect(stderr).toMatch(/warning: .*APISIX_ADMIN_KEY/);
  });

  it('names the file, line and field of a mistake, and goes on to the next file', async () => {
    const files = [temporaryFile('bad.yaml', `${good}    prot: 80\n`), temporaryFile('good.yaml', good)];
    const { code, stdout, stderr } = await invoke(['validate', ...files]);
    expect(code).toBe(1);
    expect(stderr).toContain('bad.yaml:5: upstreams[0].prot: unknown field; did you mean "port"?');
    expect(stdout).toContain('good.yaml: valid');
    expect(JSON.parse((await invoke(['validate', '--json', ...files])).stdout)).toMatchObject({
      valid: false,
      files: [{ problems: [{ line: 5, field: 'upstreams[0].prot' }] }, { valid: true, declarations: ['orders'] }],
    });
  });
});

it('lua-path prints the directory that holds the plugin', async () => {
  const path = (await invoke(['lua-path'])).stdout.trim();
  expect(existsSync(join(path, 'apisix/plugins/ec2-upstream.lua'))).toBe(true);
  expect(JSON.parse((await invoke(['lua-path', '--json'])).stdout)).toEqual({ path });
});
