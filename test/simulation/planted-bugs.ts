/**
 * The bugs that this product exists to prevent, each as an edit of the source. For each one, some seed must fail for
 * the right reason, and pass without the bug. If the text that a bug replaces is gone, the test says so, and you must
 * update the bug.
 */

export interface PlantedBug {
  readonly name: string;
  /** It counts as caught only when the simulation cites one of these. */
  readonly breaks: readonly string[];
  /** The trial that catches it. */
  readonly trial: string;
  /** A file, a text that it has exactly once, and what replaces that. */
  readonly edits: readonly (readonly [string, string, string])[];
}

export const PLANTED_BUGS: readonly PlantedBug[] = [
  {
    name: 'a changed port waits for the next refresh',
    breaks: ['G4'],
    trial: 'a port changes while AWS is down',
    edits: [
      [
        'plugin/sync/reconciler.ts',
        'this.apply(id, (upstream) => upstream.declare(claims));',
        `const was = view.choice.declaration?.sources[0].port;
         if (was && was !== claims[0]?.declaration?.sources[0].port && this.#ports.clock.now() < this.#ports.refreshIntervalMs()) continue;
         this.apply(id, (upstream) => upstream.declare(claims));`,
      ],
    ],
  },
  {
    name: 'a new declaration waits for the next refresh',
    breaks: ['G3'],
    trial: 'a restart and a new spelling change nothing',
    edits: [
      [
        'plugin/discovery/listings.ts',
        'this.#schedule.add(created);',
        `created.attemptedAt = this.#ports.clock.now();
         this.#ports.clock.after(this.#ports.refreshIntervalMs(), () => this.#schedule.add(created));`,
      ],
    ],
  },
  {
    name: 'a change of credentials and a failed listing wipe the nodes',
    breaks: ['G5'],
    trial: 'credentials change while AWS is down',
    edits: [
      [
        'plugin/planning/source.ts',
        'if (listing === undefined ||',
        'if (state.failure && !listing) before = undefined; if (listing === undefined ||',
      ],
    ],
  },
  {
    name: 'a failed write is retried with its old document, after a newer one',
    breaks: ['G3', 'G4', 'shortfall'],
    trial: 'a write lands after a newer one',
    edits: [
      ['plugin/sync/pass.ts', 'upstream.nextWrite();', 'upstream.nextWrite() ?? upstream.retries?.shift();'],
      [
        'plugin/sync/pass.ts',
        'const readBack =',
        "if (sent === 'failed') upstream.retries = [write]; const readBack =",
      ],
      [
        'plugin/sync/pass.ts',
        'const sent =',
        `if (write && write.document?.fingerprint === upstream.view().stored?.fingerprint) {
           upstream.retries = [write];
           return upstream.passed();
         }
         const sent =`,
      ],
    ],
  },
  {
    name: 'a write that lands late is not looked for',
    breaks: ['G2'],
    trial: 'a write lands after a newer one',
    edits: [['plugin/sync/late-writes.ts', 'return now < this.#recheckUntil;', 'return false;']],
  },
  {
    name: 'a write that changed nothing is reported as synced',
    breaks: ['G7'],
    trial: 'fields are added, changed and removed',
    edits: [
      [
        'plugin/sync/mirror.ts',
        "if (outcome === 'refused') return;",
        `if (outcome === 'refused') return;
         if (outcome === 'accepted') return this.#update({ stored: document, trusted: document });`,
      ],
      ['plugin/sync/pass.ts', 'const readBack =', 'const readBack = undefined; const unused = false && '],
    ],
  },
  {
    name: 'an edit by someone else is never repaired',
    breaks: ['G7'],
    trial: 'someone edits or deletes the upstream',
    edits: [
      ['plugin/sync/mirror.ts', 'readAt !== undefined && entry?.version === this.#version;', 'readAt !== undefined;'],
    ],
  },
  {
    name: 'a refused write is never retried',
    breaks: ['G9'],
    trial: 'the selector moves to another fleet and back',
    edits: [['plugin/sync/pacing.ts', 'backoffMs(this.#clock, this.#refusals, 1000, refreshIntervalMs)', 'Infinity']],
  },
  {
    name: 'a slow scan puts an older declaration back',
    breaks: ['G3', 'G4'],
    trial: 'the last of a run of edits stands, under slow reads',
    edits: [['plugin/controller/scanner.ts', 'await this.#readAll();', 'this.#readAll().catch(() => {});']],
  },
  {
    name: 'the old nodes go before the new ones are ready',
    breaks: ['shortfall'],
    trial: 'the selector moves to a fleet that is booting',
    edits: [['plugin/planning/removals.ts', '? decideEdit(scene)', '&& false ? decideEdit(scene)']],
  },
  {
    name: 'a timer ends a hand-over',
    breaks: ['shortfall'],
    trial: 'the selector moves to a fleet that never gets ready',
    edits: [
      [
        'plugin/planning/removals.ts',
        '? decideEdit(scene)',
        '&& outgoing.some(({ handover }) => context.wall < handover.stallsAt) ? decideEdit(scene)',
      ],
    ],
  },
  {
    name: 'min_ready is ignored',
    breaks: ['shortfall'],
    trial: 'a misspelt selector under min_ready, and its repair',
    edits: [
      [
        'plugin/planning/removals.ts',
        "budgetOf('edit', capacity, declaration.minReady)",
        "budgetOf('edit', capacity, undefined)",
      ],
    ],
  },
  {
    name: 'a wait for our own rate limit runs down the time that AWS has',
    breaks: ['shortfall'],
    trial: 'many selectors change at once, under a tight rate limit',
    edits: [['plugin/planning/source.ts', '(state.calledAt ?? Infinity)', '(state.calledAt ?? context.declaredAt)']],
  },
  {
    name: 'a probe that waits for a slot counts as failed',
    breaks: ['shortfall'],
    trial: 'a large fleet hands over to another, through slow probes',
    edits: [['plugin/planning/admission.ts', 'waiting: true, undecided, needs', 'waiting: !undecided, needs']],
  },
  {
    name: 'a drain does not wait for its successor',
    breaks: ['shortfall'],
    trial: 'the last member is replaced',
    edits: [['plugin/planning/budget.ts', 'Math.min(floor, size - Number(returns))', '0']],
  },
  {
    name: 'an instance that Auto Scaling gives back stays out',
    breaks: ['G12'],
    trial: 'a member leaves and comes back, and the controller restarts while AWS is down',
    edits: [['plugin/sync/record.ts', 'readAt >= notice.heardAt + GROUP_LAG_MS', 'false']],
  },
  {
    name: 'a vacancy does not count as a successor',
    breaks: ['shortfall'],
    trial: 'the last member is replaced',
    edits: [['plugin/planning/fleets.ts', 'Math.min(most, present + vacancies)', 'present']],
  },
  {
    name: 'a hook is kept open for max_wait, whatever the floor',
    breaks: ['needless waiting'],
    trial: 'a member drains, through a restart',
    edits: [['plugin/sync/waits.ts', 'removedAt + drainMs', 'removedAt + drainMs + wait.hook.maxWaitMs']],
  },
  {
    name: 'a controller that is cut off from a zone demotes most of the fleet',
    breaks: ['health'],
    trial: 'the controller is cut off from one zone, or from all',
    edits: [['plugin/planning/demotion.ts', 'weight < 0', 'false']],
  },
  {
    name: 'a fault that all nodes share costs a write for each node, every time',
    breaks: ['health'],
    trial: 'a shared dependency makes every node flap',
    edits: [['plugin/planning/demotion.ts', 'now < sharedFaultUntil', 'false']],
  },
  {
    name: 'a cohort that fails its requests keeps them',
    breaks: ['dead traffic'],
    trial: 'a node, a zone or a version fails its requests, and is mended',
    edits: [['plugin/traffic/outliers.ts', 'const MIN_GAP = 0.05', 'const MIN_GAP = 2']],
  },
  {
    name: 'a launch is abandoned though we are the ones cut off',
    breaks: ['launch'],
    trial: 'an instance is launched under a hook',
    edits: [['plugin/planning/launch.ts', 'const isCutOff =', 'const isCutOff = false &&']],
  },
  {
    name: 'an evacuation takes the last nodes',
    breaks: ['shortfall'],
    trial: 'a zone is evacuated, through a restart while AWS is down',
    edits: [['plugin/planning/removals.ts', 'const keeps =', 'const keeps = false; const unused =']],
  },
  {
    name: 'a controller that has lost its disk empties the gateways',
    breaks: ['shortfall'],
    trial: 'the controller loses its disk while AWS is down, and a gateway restarts',
    edits: [
      ['plugin/sync/routing.ts', '!isBlank(newest)', 'true'],
      ['plugin/sync/upstream.ts', '!this.#owns(copy) ||', 'true ||'],
    ],
  },
  {
    name: 'a drain does not wait for a gateway that lags',
    breaks: ['drain'],
    trial: 'a member drains while a gateway is paused',
    edits: [['plugin/sync/routing.ts', 'this.#followers?.haveApplied(upstreamId) ?? true', 'true']],
  },
];
