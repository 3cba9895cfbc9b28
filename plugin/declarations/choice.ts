/** G10: identical declarations of one upstream merge, and among differing ones the one in effect stays in effect. */
import type { Claim } from './catalog.js';
import { type Declaration, sameDeclaration } from './declaration.js';

/** What is known of the declaration in effect, from memory or from an upstream's labels. */
export interface Incumbent {
  readonly hash: string | undefined;
  readonly credentials: readonly (string | undefined)[];
  readonly places: readonly string[];
}

export interface Choice {
  /** `undefined` when no claim is valid. */
  readonly declaration: Declaration | undefined;
  /** Where it stands. */
  readonly places: readonly string[];
  /** A sentence for each claim that was set aside. */
  readonly objections: readonly string[];
}

export function choose(claims: readonly Claim[], incumbent?: Incumbent): Choice {
  const stood = new Set(incumbent?.places);
  const rank = ({ declaration, place }: Claim): number => {
    if (declaration === undefined) return -1;
    const sameHash = declaration.hash === incumbent?.hash;
    const sameCredentials = declaration.sources.every((s, index) => s.credentials === incumbent?.credentials[index]);
    return (sameHash ? 2 + 2 * Number(sameCredentials) : 0) + Number(stood.has(place));
  };
  // A disabled route carries no traffic, so it has a say only while no other place has.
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
  return { declaration, places, objections };
}

export function incumbentOf({ declaration, places }: Choice): Incumbent | undefined {
  return declaration && { hash: declaration.hash, credentials: declaration.sources.map((s) => s.credentials), places };
}
