import { expect, it } from 'vitest';
import { Judge } from '../../../plugin/traffic/judge.js';
import { UpstreamTraffic } from '../../../plugin/traffic/upstream.js';
import { Random } from '../../simulation/world/random.js';
import { membersOf } from './seconds.js';

const MEMBERS = membersOf(6).map((member) => ({ ...member, address: member.id }));

it.for([1, 2, 3])('an upstream is judged as if its judge had watched the calm times too (seed %i)', (seed) => {
  const random = new Random(seed);
  let fleet = { id: 'orders', members: MEMBERS, outliers: {} };
  const [upstream, judge] = [new UpstreamTraffic(fleet, 0), new Judge()];
  judge.follow(fleet);
  let [second, demotions] = [0, 0];

  function playSecond(tries, errorRatio) {
    second += 1;
    const counts = fleet.members
      .filter(({ demotion }) => tries > 0 && !demotion)
      .map((member) => {
        const errors = member.id === 'n2' ? Math.floor(tries * errorRatio + random.next()) : 0;
        return { member, tries, errors, slow: 0 };
      });
    const rows = counts.map(({ member, errors }) => [member.address, errors, 0, tries, 0, tries]);
    upstream.take(rows, second, undefined);
    upstream.step(second, second * 1000, () => {});
    judge.step(counts, second, second * 1000, undefined);
    expect([upstream.suspects, upstream.evidence]).toEqual([judge.standings, judge.evidence]);

    const demotionOf = ({ id }) => (judge.evidence.outliers.some(({ nodes }) => nodes.has(id)) ? 'outlier' : undefined);
    if (fleet.members.every((member) => member.demotion === demotionOf(member))) return;
    demotions += 1;
    fleet = { ...fleet, members: MEMBERS.map((member) => ({ ...member, demotion: demotionOf(member) })) };
    upstream.follow(fleet, second);
    judge.follow(fleet);
  }

  for (let round = 0; round < 8; round++) {
    const [calmTries, errorRatio] = [random.pick([0, 20]), random.pick([0.01, 0.5, 0.5])];
    for (let left = random.pick([30, 200, 800]); left > 0; left--) playSecond(calmTries, 0);
    for (let left = random.pick([1, 10, 50]); left > 0; left--) playSecond(20, errorRatio);
  }
  expect(demotions).toBeGreaterThan(0);
});
