/**
 * Chooses which declaration of an upstream is in effect. Identical declarations count as one. While they differ, or
 * while none is valid, the one that was already in effect stays in effect.
 */
import type { Claim } from './catalog.js';
import { type Declaration, sameDeclaration } from './declaration.js';

/** What we know about the declaration that has been in effect, from memory or from the upstream's labels. */
export interface Incumbent {
  readonly hash: string | undefined;
  readonly credentials: readonly (string | undefined)[];
  readonly places: readonly string[];
  /** This is unset after a restart, because the labels store only its hash. */
  readonly declaration?: Declaration;
}

export interface Choice {
  /** `undefined` when no claim is valid, and no earlier one is remembered. */
  readonly declaration: Declaration | undefined;
  /** Some place declares the upstream, but no such declaration is valid. */
  readonly isInvalid: boolean;
  /** The routes, services or files that contain the chosen declaration. */
  readonly places: readonly string[];
  /** For each claim that was not chosen, a sentence that says why. */
  readonly objections: readonly string[];
}

export function choose(claims: readonly Claim[], incumbent?: Incumbent): Choice {
  const earlierPlaces = new Set(incumbent?.places);
  const rank = ({ declaration, place }: Claim): number => {
    if (declaration === undefined) return -1;
    const sameHash = declaration.hash === incumbent?.hash;
    const sameCredentials = declaration.sources.every((s, index) => s.credentials === incumbent?.credentials[index]);
    return (sameHash ? 2 + 2 * Number(sameCredentials) : 0) + Number(earlierPlaces.has(place));
  };
  // A disabled route carries no traffic, so it counts only if no other place declares the upstream.
  const anyLive = claims.some(({ disabled }) => !disabled);
  const counts = ({ disabled }: Claim): boolean => !(anyLive && disabled);
  const ranked = claims.filter(counts).map((claim) => ({ claim, rank: rank(claim) }));
  const declaration = ranked.sort((a, b) => b.rank - a.rank)[0]?.claim.declaration;
  const places: string[] = [];
  const objections: string[] = [];
  for (const claim of claims) {
    if (declaration && claim.declaration && sameDeclaration(claim.declaration, declaration)) places.push(claim.place);
    else if (counts(claim)) objections.push(claim.problem ?? `${claim.place} declares it differently`);
  }
  const isInvalid = declaration === undefined && objections.length > 0;
  const last = isInvalid && incumbent?.declaration ? incumbent : undefined;
  return { declaration: declaration ?? last?.declaration, places: last?.places ?? places, objections, isInvalid };
}

export function incumbentOf({ declaration, places }: Choice): Incumbent | undefined {
  const credentials = declaration?.sources.map((source) => source.credentials) ?? [];
  return declaration && { hash: declaration.hash, credentials, places, declaration };
}
