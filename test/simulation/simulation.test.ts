import { beforeAll, expect, test } from 'vitest';
import { CAUSE_NAMES } from './oracle/judge.js';
import { type Outcome, simulate } from './simulate.js';
import { TRIAL_NAMES } from './trials.js';
import { FAULTS } from './world/faults.js';

const MIN_SEEDS = 150;
const MAX_SEEDS = 3000;
const outcomes: Outcome[] = [];

function unseen(): string[] {
  const seen = new Set<string>(outcomes.flatMap(({ fired, causes }) => [...fired.keys(), ...causes]));
  return [...FAULTS, ...CAUSE_NAMES].filter((name) => !seen.has(name));
}

// Any change of timing gives a seed another run, so the seeds go on until the rarest fault has fired.
beforeAll(async () => {
  while (outcomes.length < MIN_SEEDS || (outcomes.length < MAX_SEEDS && unseen().length > 0)) {
    outcomes.push(await simulate(outcomes.length + 1));
  }
}, 600_000);

test('every guarantee holds in each fixed seed', () => {
  const failures = outcomes.flatMap(({ failure }, index) => (failure ? `seed ${index + 1}: ${failure}` : []));
  expect(failures, 'npm run simulate -- --replay SEED shows why').toEqual([]);
});

test('every fault fires, and the judge needs each of its causes', () => {
  expect(unseen()).toEqual([]);
});

test('every trial is passed', async () => {
  for (const name of TRIAL_NAMES) {
    let outcome = outcomes.find(({ trial }) => trial === name);
    for (let seed = 1; seed <= MAX_SEEDS && outcome?.trial !== name; seed++) {
      outcome = await simulate(seed, { only: name });
      expect(outcome.failure, `seed ${seed} of the trial "${name}"`).toBeUndefined();
    }
    expect(outcome?.trial).toBe(name);
  }
});

test('a seed replays exactly, with or without its trace', async () => {
  for (const seed of [1, 2, 3]) {
    const [first, second]: string[][] = [[], []];
    expect(await simulate(seed, { print: (line) => first.push(line) })).toEqual(outcomes[seed - 1]);
    await simulate(seed, { print: (line) => second.push(line) });
    expect(first.length).toBeGreaterThan(20);
    expect(second).toEqual(first);
  }
});
