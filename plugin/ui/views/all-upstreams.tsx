/** Every upstream, the worst first, beside what the controller is busy with. */
import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { compareText } from '../../lib/collections.js';
import { count } from '../../lib/words.js';
import type { ControllerStatus, Overview } from '../../model/status.js';
import { type Condition, conditionOf, controllerProblems, isProblem, TONES } from '../facts/condition.js';
import { searchFor } from '../facts/words.js';
import { linkTo, type Place } from '../place.js';
import { Activity, ControllerCard } from './activity.js';
import { Badge, Card, Heading, HealthBar, Lines, Notice, Search, useFirst } from './parts.js';

export interface ViewProps {
  readonly controller: ControllerStatus;
  readonly upstreams: readonly Overview[];
  readonly place: Place;
  readonly live: boolean;
}

type Judged = Condition & { readonly upstream: Overview };

export function AllUpstreams({ controller, upstreams, place: { q = '' }, live }: ViewProps): JSX.Element {
  const all = useMemo(() => {
    const judged = upstreams.map((upstream) => ({ ...conditionOf(upstream, controller), upstream }));
    const rank = ({ tone }: Judged): number => Math.min(TONES.indexOf(tone), TONES.indexOf('plain'));
    return judged.sort((a, b) => rank(a) - rank(b) || compareText(a.upstream.name, b.upstream.name));
  }, [upstreams, controller]);
  const found = useMemo(() => {
    const matches = searchFor(q);
    return all.filter((each) => matches(textsOf(each)));
  }, [all, q]);
  const [shown, more] = useFirst(found, 50);
  const problems = controllerProblems(controller);
  const headline = headlineOf(all, problems.length > 0);
  const total = (field: 'stored' | 'healthy' | 'unhealthy'): number =>
    upstreams.reduce((sum, { counts }) => sum + counts[field], 0);

  return (
    <>
      <div class="lead">
        <Heading tab={live ? headline : 'Not live'}>{live ? headline : `Last seen: ${headline}`}</Heading>
        <p class="muted">
          {count(total('stored'), 'node')} in {count(all.length, 'upstream')}
          {total('healthy') + total('unhealthy') > 0 &&
            ` · ${total('healthy').toLocaleString('en')} healthy · ${total('unhealthy').toLocaleString('en')} unhealthy`}
        </p>
      </div>
      {problems.length > 0 && (
        <Notice tone="warn" title="The controller reports">
          <Lines lines={problems} />
        </Notice>
      )}
      <div class="columns">
        <Card title="Upstreams" aside={<Search label="Search upstreams" value={q} />}>
          {shown.length > 0 && (
            <table class="upstreams">
              <thead>
                <tr>
                  <th>State</th>
                  <th>Upstream</th>
                  <th class="number">Wanted</th>
                  <th class="number">Stored</th>
                  <th class="number">Healthy</th>
                </tr>
              </thead>
              <tbody>
                {shown.map((each) => (
                  <UpstreamRow key={each.upstream.name} {...each} />
                ))}
              </tbody>
            </table>
          )}
          {all.length === 0 && (
            <p class="empty">
              Put the plugin <code>ec2-upstream</code> on a route, or list an upstream under <code>upstreams</code> in
              the controller's file. It then shows here by itself.
            </p>
          )}
          {all.length > 0 && found.length === 0 && <p class="empty">No upstream matches “{q}”.</p>}
          {more}
        </Card>
        <div class="stack">
          <Activity {...controller} />
          <ControllerCard {...controller} />
        </div>
      </div>
    </>
  );
}

function UpstreamRow({ upstream, tone, label, sentence, stale }: Judged): JSX.Element {
  const { name, counts, warnings } = upstream;
  return (
    <tr class={stale ? 'stale' : ''}>
      <td class="state">
        <Badge tone={tone} label={label} />
      </td>
      <td class="about">
        <a href={linkTo({ upstream: name })}>{name}</a>
        <p class="muted clamp">
          {sentence}
          {warnings.length > 0 && <span class="warn ink"> {count(warnings.length, 'warning')}.</span>}
        </p>
      </td>
      <td class="number" data-label="Wanted">
        {counts.desired}
      </td>
      <td class="number" data-label="Stored">
        {counts.stored}
      </td>
      <td class="number" data-label="Healthy">
        {counts.healthy + counts.unhealthy > 0 ? counts.healthy : <span class="muted">unknown</span>}
        <HealthBar nodes={counts.stored} {...counts} />
      </td>
    </tr>
  );
}

function textsOf({ upstream, label, sentence }: Judged): string[] {
  const { name, upstream_id, reason, declared_by, sources } = upstream;
  const selectors = sources.flatMap(({ region, selector }) => [region, selector]);
  return [name, upstream_id, reason, label, sentence, ...declared_by, ...selectors];
}

function headlineOf(all: readonly Judged[], controllerHasProblems: boolean): string {
  const problems = all.filter(isProblem).length;
  const changing = all.filter(({ tone }) => tone === 'busy').length;
  if (problems > 0) return `${count(problems, 'upstream')} ${problems === 1 ? 'needs' : 'need'} attention`;
  if (controllerHasProblems) return 'The controller needs attention';
  if (changing > 0) return `${count(changing, 'upstream')} ${changing === 1 ? 'is' : 'are'} changing`;
  if (all.length === 0) return 'Nothing is declared yet';
  return all.every(({ tone }) => tone === 'good') ? 'Every upstream is healthy' : 'Every upstream is in sync';
}
