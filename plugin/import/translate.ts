/**
 * Turns a load balancer into routes that send every request where it would have. It has no I/O.
 *
 * A load balancer takes the first rule that matches, and APISIX the most specific `uri`. So every route has the same
 * `uri`, its conditions in `vars`, and its place in the order as its `priority`. A rule that cannot be carried over
 * keeps its place and refuses, so that its requests never fall through to a later rule.
 */
import type { JsonObject } from '../../admin-client/wire.js';
import type { DeclarationInput } from '../declarations/schema.js';
import { type Group, type Listener, type LoadBalancer, partsOfArn, type Rule } from '../model/load-balancer.js';
import { ambiguousPaths, describeConditions, type Expression, type Match, matchOf } from './conditions.js';
import { type ForwardOptions, forwardOf } from './forward.js';
import { fixedResponse, REFUSAL, redirect } from './responses.js';
import { Untranslatable } from './target-group.js';

/** Where a request ends: at the nodes of a declaration, or at plugins that answer it. */
export type Outcome =
  | { readonly declaration: DeclarationInput; readonly plugins?: undefined }
  | { readonly declaration?: undefined; readonly plugins: JsonObject };

export type Route = Outcome & {
  readonly id: string;
  readonly description: string;
  readonly priority: number;
  readonly match: Match;
};

export interface Stream {
  readonly id: string;
  readonly port: number;
  readonly declaration: DeclarationInput;
}

export interface Imported {
  readonly name: string;
  /** From the highest priority down, which is the order to apply them in. */
  readonly routes: Route[];
  readonly streams: Stream[];
  /** The Auto Scaling groups that the declarations select. */
  readonly groups: Set<Group>;
  /** A sentence for each rule that could not be carried over. */
  readonly refusals: string[];
  /** What will differ from the load balancer, although requests go to the same place. */
  readonly notes: Set<string>;
}

/** AWS tries a listener's rules from priority 1 to 50,000, and then its default rule. */
const DEFAULT_RULE = 50_001;

const positionOf = ({ Priority }: Rule): number => (Priority === 'default' ? DEFAULT_RULE : Priority);
const isHttp = ({ Protocol }: Listener): boolean => Protocol === 'HTTP' || Protocol === 'HTTPS';

export function translate(balancer: LoadBalancer, options: ForwardOptions = {}): Imported {
  const name = partsOfArn(balancer.arn).name ?? 'imported';
  const imported: Imported = { name, routes: [], streams: [], groups: new Set(), refusals: [], notes: new Set() };
  const listeners = balancer.listeners.toSorted((a, b) => (a.Port ?? 0) - (b.Port ?? 0));

  function outcomeOf({ Actions, Transforms = [] }: Rule, listener: Listener, id: string): Outcome {
    if (listener.MutualAuthentication?.Mode && listener.MutualAuthentication.Mode !== 'off') {
      throw new Untranslatable('its listener asks for client certificates');
    }
    if (Transforms[0]) throw new Untranslatable(`it has the transform ${Transforms[0].Type}`);
    const other = Actions.find(({ Type }) => !['forward', 'redirect', 'fixed-response'].includes(Type));
    if (other) throw new Untranslatable(`it has the action ${other.Type}`);
    const [action] = Actions.length === 1 ? Actions : [];
    if (action?.Type === 'redirect' && action.RedirectConfig)
      return { plugins: redirect(action.RedirectConfig, listener) };
    if (action?.Type === 'fixed-response' && action.FixedResponseConfig)
      return { plugins: fixedResponse(action.FixedResponseConfig) };
    if (action?.Type !== 'forward') throw new Untranslatable('it does not have exactly one complete action');

    const { declaration, groups, notes } = forwardOf(action, balancer, id, options);
    for (const group of groups) imported.groups.add(group);
    for (const note of notes) imported.notes.add(note);
    return declaration ? { declaration } : { plugins: fixedResponse({ StatusCode: 503 }) };
  }

  /** Gives `undefined`, and lists the rule, if it cannot be carried over. */
  function attempt<Result>(what: string, work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof Untranslatable)) throw error;
      imported.refusals.push(`${what}: ${error.message}`);
      return undefined;
    }
  }

  function addRoutes(listener: Listener): void {
    const prefix = `${name}.${listener.Port}`;
    const entrance = entranceOf(listener, listeners);
    const within = (match: Match): Match => ({ ...match, vars: [...entrance, ...match.vars] });
    const rules = rulesOf(listener);
    const routes = rules.map((rule): Route => {
      const id = `${prefix}.${rule.Priority}`;
      const { match, unknown } = matchOf(rule.Conditions);
      const what = `rule ${rule.Priority} of the listener on port ${listener.Port} (the route ${id} answers 403)`;
      const outcome = attempt(what, () => {
        if (listener.rules === undefined)
          throw new Untranslatable('add the output of describe-rules for this listener');
        if (unknown[0])
          throw new Untranslatable(`its ${unknown[0]} condition has no translation, so it refuses more requests`);
        return outcomeOf(rule, listener, id);
      });
      const description = `${outcome ? '' : 'Not imported: '}${describeConditions(rule.Conditions)}`;
      const priority = DEFAULT_RULE - positionOf(rule);
      return { id, description, priority, match: within(match), ...(outcome ?? { plugins: REFUSAL }) };
    });
    // If every rule forwards, no path is forbidden, so a differently encoded path cannot bypass a rule.
    const ambiguous = routes.some(({ plugins }) => plugins) && ambiguousPaths(rules.flatMap((rule) => rule.Conditions));
    if (ambiguous) {
      const description = 'a path that matches other rules once it is decoded, such as /a%2Fb or //a';
      const id = `${prefix}.ambiguous`;
      imported.routes.push({ id, description, priority: DEFAULT_RULE, match: within(ambiguous), plugins: REFUSAL });
    }
    imported.routes.push(...routes);
    for (const note of listenerNotes(listener, entrance))
      imported.notes.add(`the listener on port ${listener.Port} ${note}`);
  }

  function addStream(listener: Listener): void {
    const { Port: port, Protocol: protocol = 'GENEVE' } = listener;
    const id = `${name}.${port}`;
    attempt(`the listener on port ${port ?? 'any'} (it has no route)`, () => {
      const [rule, ...others] = rulesOf(listener);
      if (protocol !== 'TCP' || port === undefined) throw new Untranslatable(`its protocol is ${protocol}`);
      if (rule === undefined || others.length > 0) throw new Untranslatable('it has rules');
      const { declaration } = outcomeOf(rule, listener, id);
      if (declaration === undefined) throw new Untranslatable('it has no targets');
      imported.streams.push({ id, port, declaration });
      imported.notes.add(`the listener on port ${port} needs that port under the gateway's stream_proxy.tcp`);
    });
  }

  for (const listener of listeners) (isHttp(listener) ? addRoutes : addStream)(listener);
  imported.routes.sort((a, b) => b.priority - a.priority);
  imported.notes.add("security groups and a web ACL are not read; give the gateway the load balancer's protection");
  if (options.kept)
    imported.notes.add(
      `the listener at ${options.kept.address} must have these rules, and will see the gateway's address as the client's`,
    );
  return imported;
}

/** In the order in which AWS tries them. A listener also carries its default rule's actions. */
function rulesOf({ rules = [], DefaultActions }: Listener): Rule[] {
  const own = rules.filter(({ Priority }) => Priority !== 'default').sort((a, b) => positionOf(a) - positionOf(b));
  const last = rules.find(({ Priority }) => Priority === 'default');
  return [...own, { Priority: 'default', Conditions: [], Actions: last?.Actions ?? DefaultActions }];
}

/**
 * Gives the conditions that pick out one listener's requests. The gateway's ports are seldom the same as the load
 * balancer's.
 */
function entranceOf(listener: Listener, listeners: readonly Listener[]): Expression[] {
  const alike = listeners.filter(({ Protocol }) => Protocol === listener.Protocol);
  return [
    ...(alike.length < listeners.length ? [['scheme', '==', listener.Protocol?.toLowerCase() ?? '']] : []),
    ...(alike.length > 1 ? [['server_port', '==', String(listener.Port)]] : []),
  ];
}

function* listenerNotes({ Protocol }: Listener, entrance: readonly Expression[]): Iterable<string> {
  if (Protocol === 'HTTPS') yield 'ends TLS; give the gateway its certificates';
  if (entrance.some(([variable]) => variable === 'server_port')) yield 'needs the gateway to listen on that same port';
  else if (Protocol === 'HTTPS' && entrance.length === 0) yield 'is the only one, so its routes also take plain HTTP';
}
