/** Shows the controller's lists of conditions as they come, worst first. The page judges nothing by itself. */
import type { JSX } from 'preact';
import { commandFor, kindOfCondition } from '../../model/conditions.js';
import type { Condition, Overview } from '../../model/status.js';
import type { Tone } from '../facts/instances.js';
import { labelOf, sentence } from '../facts/words.js';
import { historyUpTo } from './history.js';
import { Ago, Badge, Card, Command, Moment, useFirst, WithIds } from './parts.js';

interface Props {
  readonly conditions: readonly Condition[];
}

export function isProblem({ severity }: Condition): boolean {
  return severity !== 'info';
}

/** The worst condition gives the word and the colour. Without one, green still needs every node to pass a probe. */
export function stateOf({ conditions: [worst], counts }: Pick<Overview, 'conditions' | 'counts'>): {
  tone: Tone;
  label: string;
} {
  if (worst) return { tone: worst.severity, label: labelOf(worst.reason) };
  return counts.healthy < counts.stored
    ? { tone: 'plain', label: 'No known problem' }
    : { tone: 'good', label: 'Healthy' };
}

function keyOf({ reason, subject }: Condition): string {
  return `${reason} ${subject}`;
}

/** Each condition with its start and what to do about it. `name` is the upstream's, and is unset for the controller. */
export function Conditions({ title, conditions, name }: Props & { title: string; name?: string }): JSX.Element | null {
  const [shown, more] = useFirst(conditions, 20, 'conditions');
  if (conditions.length === 0) return null;
  return (
    <Card title={title}>
      <ul class="items">
        {shown.map((condition) => {
          const { reason, severity, message, since } = condition;
          const command = commandFor(condition, name);
          return (
            <li key={keyOf(condition)} class={`condition ${severity}`}>
              <div>
                <div class="line">
                  <Badge tone={severity} label={labelOf(reason)} />
                  <span class="muted">
                    {severity}, for <Ago at={since} suffix="" />, since <Moment at={since} />
                  </span>
                </div>
                <p class="message">
                  <WithIds text={sentence(message)} isLinked />
                </p>
                {isProblem(condition) && <a href={historyUpTo(Date.parse(since), name)}>What happened before</a>}
              </div>
              <div>
                <p class="muted">{kindOfCondition(reason)?.advice}</p>
                {command && <Command command={command} />}
              </div>
            </li>
          );
        })}
      </ul>
      {more}
    </Card>
  );
}

/** One line for each condition. Of many with one reason, such as ejections, only the first is spelt out. */
export function ConditionLines({ conditions }: Props): JSX.Element {
  const reasons = [...new Set(conditions.map(({ reason }) => reason))];
  return (
    <>
      {reasons.map((reason) => {
        const [first, ...others] = conditions.filter((condition) => condition.reason === reason);
        return (
          first && (
            <p key={reason} class="brief">
              <b class={`ink ${first.severity}`}>{labelOf(reason)}</b>{' '}
              <span class="muted">
                for <Ago at={first.since} suffix="" />.
              </span>{' '}
              <WithIds text={sentence(first.message)} />
              {others.length > 0 && ` And ${others.length} more.`}
            </p>
          )
        );
      })}
    </>
  );
}
