/** Describes what a write changes, for logs, status and `plan`. Values that may be secret are left out. */

import { isDeepStrictEqual } from 'node:util';
import { shownValue } from '../model/secrets.js';
import type { Difference, NodeChange } from '../model/status.js';
import { fieldsOf } from './compare.js';
import { type Document, describeNode, type Placed } from './document.js';
import { isShownInDifferences } from './labels.js';
import { addressOf, identityOf } from './model.js';

/** `why` has a sentence for each instance that the planner has judged. */
export function differenceOf(
  from: Document | undefined,
  to: Document | undefined,
  why: ReadonlyMap<string, string>,
): Difference {
  const [before, after] = [byIdentity(from), byIdentity(to)];
  const change = (node: Placed, otherwise: string): NodeChange => ({
    instance: identityOf(node),
    address: addressOf(node),
    why: why.get(identityOf(node)) ?? otherwise,
  });
  const changed = [...after].flatMap(([identity, node]) => {
    const [was, is] = [describeNode(before.get(identity) ?? node), describeNode(node)];
    return was === is ? [] : { instance: identity, address: addressOf(node), why: `was ${was}, is ${is}` };
  });
  return {
    added: [...after].flatMap(([identity, node]) => (before.has(identity) ? [] : change(node, 'belongs here'))),
    removed: [...before].flatMap(([identity, node]) => (after.has(identity) ? [] : change(node, 'is not selected'))),
    changed,
    fields: changedFields(fieldsOf(from?.body ?? {}), fieldsOf(to?.body ?? {})),
  };
}

function byIdentity(document: Document | undefined): Map<string, Placed> {
  return new Map(document?.nodes.map((node) => [identityOf(node), node]));
}

function changedFields(from: Map<string, unknown>, to: Map<string, unknown>): Difference['fields'] {
  const shown = (path: string, value: unknown): unknown => shownValue(`upstream.${path}`, value) ?? null;
  return [...new Set([...from.keys(), ...to.keys()])]
    .filter(
      (path) =>
        isShownInDifferences(path.startsWith('labels.') ? path.slice('labels.'.length) : '') &&
        !isDeepStrictEqual(from.get(path), to.get(path)),
    )
    .sort()
    .map((path) => ({ path, from: shown(path, from.get(path)), to: shown(path, to.get(path)) }));
}
