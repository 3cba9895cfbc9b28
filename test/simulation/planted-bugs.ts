/** The bugs that this product exists to prevent, each as an edit of a copy of the source. */

export interface PlantedBug {
  readonly name: string;
  /** It counts as caught only when the simulation cites one of these. */
  readonly breaks: readonly string[];
  /** A file, a text that it has exactly once, and what replaces that. */
  readonly edits: readonly (readonly [string, string, string])[];
}

export const PLANTED_BUGS: readonly PlantedBug[] = [
  {
    name: 'case 1: a changed port waits for the next refresh',
    breaks: ['G4'],
    edits: [
      [
        'plugin/sync/reconciler.ts',
        'upstream.declare(claims);',
        `const was = upstream.choice.declaration;
         upstream.declare(claims);
         const is = upstream.choice.declaration;
         if (was && is && was.port !== is.port && JSON.stringify(was.sources) === JSON.stringify(is.sources)) continue;`,
      ],
    ],
  },
  {
    name: 'case 1: a new declaration waits for the next refresh',
    breaks: ['G3'],
    edits: [
      [
        'plugin/discovery/listings.ts',
        'wantedAt: now, dueAt: now, attemptedAt: -Infinity',
        'wantedAt: now, dueAt: this.#nextTick(), attemptedAt: now',
      ],
    ],
  },
  {
    name: 'case 1: a change of credentials and a failed listing wipe the nodes',
    breaks: ['G5'],
    edits: [
      [
        'plugin/planning/source.ts',
        'return otherAccount ||',
        'return (state.listedAt === undefined && state.failure !== undefined) || otherAccount ||',
      ],
    ],
  },
  {
    name: 'case 2: a failed write is retried with its old document, after a newer one',
    breaks: ['G3', 'G4', 'G5'],
    edits: [
      ['plugin/sync/pass.ts', 'upstream.nextWrite();', 'upstream.nextWrite() ?? upstream.retries?.shift();'],
      ['plugin/sync/pass.ts', 'if (refused) {', 'upstream.retries = [write]; if (refused) {'],
      [
        'plugin/sync/pass.ts',
        'const accepted = write &&',
        `if (write?.document?.fingerprint === upstream.mirror.stored?.fingerprint) return upstream.pacing.passed();
         const accepted = write &&`,
      ],
    ],
  },
  {
    name: 'case 2: a write that lands late is not looked for',
    breaks: ['G2'],
    edits: [['plugin/sync/late-writes.ts', 'return now < this.#recheckUntil;', 'return false;']],
  },
  {
    name: 'case 3: a write that changed nothing is reported as synced',
    breaks: ['G7'],
    edits: [
      [
        'plugin/sync/mirror.ts',
        "if (outcome === 'refused') return;",
        `if (outcome === 'refused') return;
         if (outcome === 'accepted') return void (this.stored = this.trusted = document);`,
      ],
    ],
  },
  {
    name: 'case 3: an edit by someone else is never repaired',
    breaks: ['G7', 'convergence'],
    edits: [['plugin/sync/mirror.ts', 'undefined || versionOf(entry) !== this.#version)', 'undefined)']],
  },
  {
    name: 'case 4: the old nodes go before the new ones are listed',
    breaks: ['G9'],
    edits: [['plugin/planning/plan.ts', 'const SWAP_MS = 5000;', 'const SWAP_MS = 0;']],
  },
  {
    name: 'case 4: the old nodes go before the new ones are ready',
    breaks: ['G9'],
    edits: [['plugin/planning/source.ts', 'coming && now < until ?', 'false ?']],
  },
  {
    name: 'case 4: a refused write is never retried',
    breaks: ['G9', 'convergence'],
    edits: [['plugin/sync/pacing.ts', 'backoffMs(this.#clock, this.#refusals, 1000, refreshIntervalMs)', 'Infinity']],
  },
  {
    name: 'case 5: a slow scan puts an older declaration back',
    breaks: ['G3', 'G4'],
    edits: [['plugin/controller/scanner.ts', 'await this.#readAll();', 'this.#readAll().catch(() => {});']],
  },
];
