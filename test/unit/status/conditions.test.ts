import { describe, expect, it } from 'vitest';
import { commandFor, commandLine } from '../../../plugin/model/conditions.js';
import { asOf } from '../../../plugin/status/current.js';
import { condition, upstream } from './fixtures.js';

describe('the command that helps with a condition', () => {
  it('names the upstream and the subject', () => {
    expect(commandFor(condition('info', 'Ejected', '', 'i-01'), 'orders')).toBe('apisix-ec2 restore orders i-01');
    expect(commandFor(condition('info', 'ZoneEvacuated', '', 'use1-az1'))).toBe(
      'apisix-ec2 evacuate --cancel use1-az1',
    );
    expect(commandFor(condition('info', 'toString'))).toBeUndefined();
  });

  it('keeps odd names from being read as options or by the shell', () => {
    expect(commandLine('eject NAME SUBJECT', '-x', "it's")).toBe("apisix-ec2 eject -- -x 'it'\\''s'");
  });
});

it('a status through the Admin API that may be of an earlier declaration says so among its conditions', async () => {
  const operations = { catchUp: async () => 'the routes are being read' };
  const status = upstream('orders', { conditions: [condition('critical', 'Unhealthy'), condition('info', 'Ejected')] });
  const { conditions } = await asOf({ operations, revision: '7' }, (mark) => mark(status));
  expect(conditions.map(({ reason }) => reason)).toEqual(['Unhealthy', 'Pending', 'Ejected']);
});
