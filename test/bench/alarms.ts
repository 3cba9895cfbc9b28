/**
 * Measures how often the statistical test names a suspect in a healthy fleet. It is seeded, needs no gateway, and takes
 * about four CPU minutes. The fleets have 2 to 1,000 nodes, get 10 to 2,000 requests a second, and fail 0 to 5% of
 * them. Their nodes differ in weight and slightly in error ratio, and now and then all fail alike. Errors are otherwise
 * independent, so real fleets may do worse.
 *
 * docs/performance.md has the results.
 */
import { Random } from '../simulation/world/random.js';
import { membersOf, trafficTo } from '../unit/traffic/seconds.js';
import { benchmark, printTable } from './support/run.js';

const DAY_S = 86_400;
/** Nodes, and days for each error ratio. A large fleet takes long to simulate. */
const FLEETS = [
  [2, 10],
  [3, 10],
  [6, 10],
  [12, 10],
  [50, 2],
  [200, 1],
  [1000, 0.4],
];
const ERROR_RATIOS = [0, 0.001, 0.01, 0.03, 0.05];

/** Each run of up to a day has its own load and weights, and about once an hour all nodes fail alike for up to half a minute. */
function falseSuspectsIn(days, nodes, errorRatio, seed) {
  const random = new Random(-seed);
  // Real nodes are not quite equal, so their error ratios differ by up to a fifth either way.
  const members = membersOf(nodes).map((member) => ({
    ...member,
    weight: random.pick([0.5, 1, 1, 2]),
    luck: 0.8 + 0.4 * random.next(),
  }));
  const play = trafficTo(members, { seed, perSecond: random.pick([10, 50, 200, 1000]) + nodes });
  let [burst, burstEndsAt, before, count] = [0, 0, [], 0];
  for (let second = 0; second < days * DAY_S; second++) {
    if (random.chance(1 / 3600)) [burst, burstEndsAt] = [0.05 + 0.9 * random.next(), second + random.int(1, 30)];
    const keys = play(({ luck }) => (second < burstEndsAt ? burst : errorRatio * luck)).map(({ cohort }) => cohort.key);
    count += keys.filter((key) => !before.includes(key)).length;
    before = keys;
  }
  return count;
}

await benchmark({ options: { seed: 1 }, limitMinutes: 30 }, async ({ seed }) => {
  let next = 1000 * seed;
  const rows = FLEETS.map(([nodes, days]) => {
    const counts = ERROR_RATIOS.flatMap((ratio) =>
      Array.from({ length: Math.ceil(days) }, () => falseSuspectsIn(Math.min(1, days), nodes, ratio, next++)),
    );
    return [nodes, days * ERROR_RATIOS.length, counts.reduce((sum, count) => sum + count)];
  });
  const total = (column) => rows.reduce((sum, row) => sum + row[column], 0);
  printTable([['Nodes', 'Upstream-days', 'False suspects'], ...rows, ['All', total(1), total(2)]]);
});
