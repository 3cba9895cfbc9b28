/** How a suspect reads in status and in the history. */
import { percent } from '../lib/words.js';
import type { Suspect } from '../model/status.js';
import { ratioOf } from './fleet.js';
import type { Standing, Suspicion } from './outliers.js';
import { rounded } from './window.js';

/** A larger cohort's instances are not named, since they would fill the message. */
const MAX_NAMED_INSTANCES = 3;

const ACTIONS = {
  demoted: ', so it is demoted',
  refused: ', but it is not demoted, since too little would remain or the upstream cannot be changed',
  'on-trial': ', and it is being tried again',
  paused: ', but no outlier is demoted for now, since a demotion did not help',
};

export function failureOf({ own, peers, measure }: Suspicion): string {
  const fails = measure === 'slow' ? 'is slow for or fails' : 'fails';
  return `${fails} ${percent(ratioOf(own))} of its requests, against ${percent(ratioOf(peers))} on the other nodes`;
}

export function suspectOf({ suspicion, action }: Standing): Suspect {
  const { kind, id, nodes } = suspicion.cohort;
  const named = kind !== 'node' && nodes.length <= MAX_NAMED_INSTANCES ? ` (${nodes.join(', ')})` : '';
  return {
    kind,
    id,
    error_ratio: rounded(ratioOf(suspicion.own)),
    peers_error_ratio: rounded(ratioOf(suspicion.peers)),
    message: `${kind} ${id}${named} ${failureOf(suspicion)}${action ? ACTIONS[action] : ''}`,
  };
}

export const UNDONE =
  'a demotion is undone, since the errors only moved to other nodes or rose; no outlier is demoted for 5 minutes';
