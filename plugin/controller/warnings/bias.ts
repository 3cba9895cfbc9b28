/** For `plan` and `doctor`: how a gateway without our picker would misdirect an upstream's requests. */
import type { Declaration } from '../../declarations/declaration.js';
import { count } from '../../lib/words.js';

interface Weighted {
  readonly weight: number;
  readonly priority: number;
}

/**
 * Gives the end of the sentence "the gateway lacks our Lua, so ...". Only the nodes of the highest priority count,
 * since only they get requests.
 */
export function biasOf({ upstream, sources, sticky }: Declaration, nodes: readonly Weighted[]): string | undefined {
  if (sticky) return 'it ignores sticky, and sessions are not kept';
  const top = nodes.reduce((highest, { priority }) => Math.max(highest, priority), -Infinity);
  const weights = nodes.flatMap(({ priority, weight }) => (priority === top ? weight : []));
  const isUneven = new Set(weights).size > 1;
  const peers = sources.filter(({ priority, share }) => priority === top && share !== 0);
  const hasShares = peers.length > 1 && peers.some(({ share }) => share !== undefined);
  switch (upstream.type ?? 'roundrobin') {
    case 'roundrobin':
      if (isUneven) return roundRobinBias(weights);
      return hasShares ? 'a source may get far more or less than its share after every write' : undefined;
    case 'least_conn':
      return hasShares
        ? 'least_conn ignores the shares under light load, and may send one source everything'
        : undefined;
    case 'ewma':
      return hasShares || isUneven ? 'ewma ignores shares and weights, and treats all nodes alike' : undefined;
    case 'chash':
      return hasShares ? 'under chash every launch or termination moves users between the sources' : undefined;
    default:
      return undefined;
  }
}

/**
 * APISIX's round robin starts with a threshold at the highest weight, and lowers it by the weights' greatest common
 * divisor in each round. A round visits the nodes whose weight reaches the threshold.
 */
function roundRobinBias(weights: readonly number[]): string {
  const [highest = 0, next = 0] = [...new Set(weights)].sort((a, b) => b - a);
  const heaviest = weights.filter((weight) => weight === highest).length;
  const requests = (heaviest * (highest - next)) / weights.reduce(commonDivisor);
  const due = (100 * heaviest * highest) / weights.reduce((sum, weight) => sum + weight);
  return (
    `after every write each worker sends its first ${count(requests, 'request')} to the heaviest ` +
    `${count(heaviest, 'node')}, whose share is ${Number(due.toPrecision(3))}%`
  );
}

function commonDivisor(a: number, b: number): number {
  return b === 0 ? a : commonDivisor(b, a % b);
}
