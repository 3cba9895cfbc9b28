/** Sorts every declaration, good or bad, under the upstream that it asks for. A bad one affects no other. */
import { isJsonObject } from '../../admin-client/wire.js';
import { getOrInsert } from '../lib/collections.js';
import { didYouMean, formatProblem } from '../lib/problems.js';
import { checkDeclaration } from './check.js';
import { type Declaration, normalise, upstreamIdOf } from './declaration.js';
import type { Resource } from './resources.js';
import { type DeclarationInput, routeDeclarationSchema } from './schema.js';
import type { ControllerSettings } from './settings.js';

/** One place's claim on an upstream. It has either a declaration or a problem. */
export interface Claim {
  readonly place: string;
  readonly name: string;
  readonly declaration?: Declaration;
  readonly problem?: string;
}

export interface Catalog {
  /** By upstream id; those of the file first, then the oldest. */
  readonly claims: ReadonlyMap<string, readonly Claim[]>;
  /** For an upstream id, a place that uses it without declaring it to us. */
  readonly references: ReadonlyMap<string, string>;
  /** Of declarations too broken to have a name. */
  readonly problems: readonly string[];
}

export interface Scan extends Catalog {
  /** The start of the last complete scan. */
  readonly startedAt: number;
  /** Since when no scan has failed; `undefined` if the last one did. */
  readonly unbrokenSince: number | undefined;
  readonly hasStreamRoutes: boolean;
}

type Finding =
  | { readonly kind: 'claim'; readonly upstreamId: string; readonly claim: Claim }
  | { readonly kind: 'foreign'; readonly upstreamId: string; readonly place: string }
  | { readonly kind: 'nameless'; readonly problem: string };

/** A declaration is checked only when it changes, and until then it gives the very same `Claim` object. */
export class CatalogBuilder {
  readonly #settings: ControllerSettings;
  readonly #inFile: readonly Finding[];
  #known = new Map<string, { readonly declared: string; readonly finding: Finding }>();

  constructor(settings: ControllerSettings) {
    this.#settings = settings;
    this.#inFile = settings.upstreams.map(({ place, input }) => {
      const upstreamId = input.upstream_id ?? upstreamIdOf(input.name);
      if ((input.owner ?? settings.owner) !== settings.owner) return { kind: 'foreign', upstreamId, place };
      return { kind: 'claim', upstreamId, claim: this.#claim(place, input) };
    });
  }

  build(resources: Iterable<Resource>): Catalog {
    const claims = new Map<string, Claim[]>();
    const references = new Map<string, string>();
    const problems: string[] = [];
    const known = this.#known;
    this.#known = new Map();
    const findings = [...this.#inFile];
    for (const { place, declared, references: ids } of [...resources].sort((a, b) => a.createdIndex - b.createdIndex)) {
      for (const id of ids) references.set(id, place);
      if (declared === undefined) continue;
      const before = known.get(place);
      const now = before?.declared === declared ? before : { declared, finding: this.#find(place, declared) };
      this.#known.set(place, now);
      findings.push(now.finding);
    }
    for (const finding of findings) {
      if (finding.kind === 'claim') getOrInsert(claims, finding.upstreamId, () => []).push(finding.claim);
      else if (finding.kind === 'foreign') references.set(finding.upstreamId, finding.place);
      else problems.push(finding.problem);
    }
    return { claims, references, problems };
  }

  #find(place: string, declared: string): Finding {
    const input: unknown = JSON.parse(declared);
    const fields = isJsonObject(input) ? input : {};
    const checked = checkDeclaration(input, 'route');
    const problem = checked.ok ? '' : `${place}: ${checked.problems.slice(0, 5).map(formatProblem).join('; ')}`;
    const name = routeDeclarationSchema.shape.name.safeParse(fields.name).data;
    if (name === undefined) return { kind: 'nameless', problem };
    const upstreamId = upstreamIdOf(name);
    const { owner = 'default' } = fields;
    if (typeof owner === 'string' && owner !== this.#settings.owner) return { kind: 'foreign', upstreamId, place };
    const claim = checked.ok ? this.#claim(place, checked.value) : { place, name, problem };
    return { kind: 'claim', upstreamId, claim };
  }

  #claim(place: string, input: DeclarationInput): Claim {
    const { region = '', aws } = this.#settings;
    const refuse = (why: string): Claim => ({ place, name: input.name, problem: `${place}: ${why}` });
    const declaration = normalise(input, region);
    for (const { region, credentials } of declaration.sources) {
      if (region === '') return refuse('region: is required, since the controller has none');
      if (credentials !== undefined && !aws.credentials.has(credentials)) {
        // The value is not repeated: it may be a key, pasted by mistake.
        const hint = didYouMean(credentials, [...aws.credentials.keys()]);
        return refuse(`credentials: the controller's file has no entry of that name${hint}`);
      }
    }
    return { place, name: input.name, declaration };
  }
}
