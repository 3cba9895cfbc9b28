/**
 * How an upstream is, in one word and one colour. Green takes proof: the gateway holds what a fresh listing asks for,
 * and every node passes its probe. A reason that this page does not know counts as a problem.
 */

import { count } from '../../lib/words.js';
import type { ControllerStatus, Overview } from '../../model/status.js';
import { sentence } from './words.js';

/** Worst first. `plain` is for what is in order as far as anyone has looked. */
export const TONES = ['bad', 'warn', 'busy', 'plain', 'good'] as const;
export type Tone = (typeof TONES)[number];

export interface Condition {
  readonly tone: Tone;
  readonly label: string;
  readonly sentence: string;
  /** What is known of its nodes may be out of date. */
  readonly stale: boolean;
}

export function isProblem({ tone }: Condition): boolean {
  return tone === 'bad' || tone === 'warn';
}

export function conditionOf(upstream: Overview, controller: ControllerStatus): Condition {
  const { reason, counts, floor } = upstream;
  const is = (tone: Tone, label: string, remark = ''): Condition => ({
    tone,
    label,
    stale: !upstream.fresh || controller.gateway_error !== null,
    sentence: [upstream.message, remark].filter(Boolean).map(sentence).join(' '),
  });
  const own = reason.replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);

  if (counts.stored > 0 && counts.unhealthy === counts.stored) {
    return is('bad', 'Down', reason === 'Unhealthy' ? '' : 'every node fails its health probe');
  }
  if (reason === 'Pending' || reason === 'Undeclared') return is('busy', own);
  // Of one that was never read, or is not ours, no count is known.
  if (counts.stored === 0 && upstream.read_at !== null && reason !== 'NotOwned') {
    return is('bad', 'No nodes', 'requests get 503');
  }
  if (reason === 'Unhealthy') return is('bad', own);
  if (reason !== 'Discovered' && reason !== 'HandingOver') return is('warn', own);
  if (counts.unhealthy > 0) return is('warn', 'Degraded');
  if (controller.gateway_error !== null) return is('warn', 'Unconfirmed', 'the gateway cannot be read');
  if (reason === 'HandingOver') return is('busy', own);
  if (!upstream.fresh) return is('warn', 'Stale', 'the listing is old');
  if (!upstream.synced || !upstream.serving) return is('busy', 'Syncing', 'the gateway does not hold this yet');
  if (counts.stored < floor) return is('warn', 'Under its floor', `min_ready asks for ${count(floor, 'node')}`);
  if (counts.healthy < counts.stored) return is('plain', 'In sync');
  return is('good', 'Healthy', 'every node passes its health probe');
}

/** What is wrong with the controller itself, and so with no one upstream. */
export function controllerProblems(
  controller: ControllerStatus & { readonly history_error?: string | null },
): string[] {
  const { gateway_error, scanned_at, queue, history_error, problems } = controller;
  return [
    gateway_error !== null && `The gateway cannot be read: ${gateway_error}`,
    scanned_at === null && 'The declarations have not been read in full yet, so upstreams may be missing here.',
    queue?.error && `The event queue cannot be read: ${queue.error}`,
    history_error && `The history on disk is incomplete: ${history_error}`,
    ...problems,
  ].filter((problem) => typeof problem === 'string');
}
