/** A cold start, from the spawn of the controller until it has written every upstream, and how that grows. */
import { median, openEstate, repeat, spread } from './estate.js';

export async function measureColdStart(options) {
  const estate = await openEstate(options);
  await estate.grow(options.instances);
  const starts = await repeat(options.runs, () => estate.coldStart());
  const row = (title, figure, unit, digits) => [title, spread(starts.map(figure), unit, digits)];
  return [
    [`${options.instances} instances`, 'apisix-ec2'],
    row('Cold start to all written', ({ wallSeconds }) => wallSeconds, 's', 2),
    row('Its CPU', ({ cpuSeconds }) => cpuSeconds, 's', 2),
    row('Its peak RSS', ({ peakBytes }) => peakBytes / 1e6, 'MB', 0),
    row('Its writes', ({ writes }) => writes, 'writes', 0),
  ];
}

export async function measureGrowth(options) {
  const { instances, runs } = options;
  const estate = await openEstate(options);
  const [small, large] = await repeat(2, async (step) => {
    await estate.grow(instances * 10 ** step);
    const starts = await repeat(runs, () => estate.coldStart());
    await starts.at(-1).controller.stop();
    return starts;
  });
  const row = (title, field, unit, scale = 1) => {
    const [less, more] = [small, large].map((starts) => starts.map((start) => start[field] / scale));
    return [title, spread(less, unit), spread(more, unit), `${(median(more) / median(less)).toFixed(1)} times`];
  };
  return [
    ['Instances', instances, instances * 10, 'Growth'],
    row('Cold start to all written', 'wallSeconds', 's'),
    row('Its CPU', 'cpuSeconds', 's'),
    row('Its peak RSS', 'peakBytes', 'MB', 1e6),
  ];
}
