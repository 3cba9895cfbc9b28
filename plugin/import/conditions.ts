/** Turns a rule's conditions into a route's `vars`. Conditions are ANDed, and the values of one condition are ORed. */
import { isIP } from 'node:net';
import type { Condition } from '../model/load-balancer.js';
import { amongValues, decodedPath, luaString, queryPair, sentPath, wholeText } from './patterns.js';

/** In the syntax of lua-resty-expr, such as `['uri', '~~', '^/shop/']` or `['OR', A, B]`. */
export type Expression = readonly (string | Expression)[];

export interface Match {
  readonly vars: readonly Expression[];
  readonly filter_func?: string;
}

interface Patterns {
  readonly globs: readonly string[];
  readonly regexes: readonly string[];
}

/** The gateway merges `//` and decodes `%2F` in `uri`, so a pattern that asks for either could never match there. */
const NEEDS_SENT_PATH = /\/\/|%2f/i;

const anyOf = (options: readonly Expression[]): Expression | undefined =>
  options.length > 1 ? ['OR', ...options] : options[0];

/**
 * `unknown` names the conditions that cannot be translated. If there are any, `match` takes more requests than the rule
 * does.
 */
export function matchOf(conditions: readonly Condition[]): { readonly match: Match; readonly unknown: string[] } {
  const translated = conditions.map((condition) => ({ condition, expression: anyOf(optionsOf(condition)) }));
  const headerTests = translated.flatMap(({ condition, expression }) => (expression ? headerTest(condition) : []));
  return {
    match: {
      vars: translated.flatMap(({ expression }) => (expression ? [expression] : [])),
      ...(headerTests.length > 0 && { filter_func: headerFilter(headerTests) }),
    },
    unknown: translated.flatMap(({ condition, expression }) => (expression ? [] : condition.Field)),
  };
}

function patternsOf(condition: Condition): Patterns {
  const own = condition.HostHeaderConfig ?? condition.PathPatternConfig ?? condition.HttpHeaderConfig;
  // AWS gives a host's or a path's values in both places, and older rules have only the outer one.
  const { Values: globs = [], RegexValues: regexes = [] } =
    own?.Values?.length || own?.RegexValues?.length ? own : condition;
  return { globs, regexes };
}

/** One expression for each way to meet the condition, or none if it cannot be translated. */
function optionsOf(condition: Condition): Expression[] {
  const { globs, regexes } = patternsOf(condition);
  switch (condition.Field) {
    case 'host-header':
      return [
        ...globs.map((glob) =>
          /[*?]/.test(glob) ? ['host', '~*', wholeText(glob)] : ['host', '==', glob.toLowerCase()],
        ),
        ...regexes.map((regex) => ['host', '~*', regex]),
      ];
    case 'path-pattern':
      return [...globs.map(pathOption), ...regexes.map((regex) => ['uri', '~~', regex])];
    case 'http-header': {
      const name = condition.HttpHeaderConfig?.HttpHeaderName ?? '';
      // nginx drops a header that has any other character in its name.
      if (!/^[\w-]+$/.test(name)) return [];
      const variable = `http_${name.toLowerCase().replaceAll('-', '_')}`;
      const options = [...globs.map(amongValues), ...regexes, ...(regexes.length > 0 ? ['[,;] '] : [])];
      return options.map((regex) => [variable, '~*', regex]);
    }
    case 'http-request-method':
      return (condition.HttpRequestMethodConfig?.Values ?? []).map((method) => ['request_method', '==', method]);
    case 'query-string':
      return (condition.QueryStringConfig?.Values ?? []).map(({ Key, Value }) => ['args', '~*', queryPair(Key, Value)]);
    case 'source-ip': {
      const blocks = condition.SourceIpConfig?.Values ?? [];
      const areValid = blocks.length > 0 && blocks.every((block) => isIP(block.replace(/\/\d{1,3}$/, '')));
      return areValid ? [['remote_addr', 'ipmatch', blocks]] : [];
    }
    default:
      return [];
  }
}

function pathOption(glob: string): Expression {
  if (NEEDS_SENT_PATH.test(glob)) return sentPathOption(glob);
  return /[*?%]/.test(glob) ? ['uri', '~~', decodedPath(glob)] : ['uri', '==', glob];
}

const sentPathOption = (glob: string): Expression => ['real_request_uri', '~~', sentPath(glob)];

function headerTest(condition: Condition): string[] {
  const name = condition.HttpHeaderConfig?.HttpHeaderName;
  if (name === undefined) return [];
  const { globs, regexes } = patternsOf(condition);
  return [`has(${[name.toLowerCase(), ...globs.map(wholeText), ...regexes].map(luaString).join(', ')})`];
}

/**
 * A load balancer tries each value of a repeated header by itself. `vars` sees those values joined, and takes `X_A` for
 * `X-A`, so it can only narrow the requests down. This function then decides.
 */
function headerFilter(tests: readonly string[]): string {
  return `function()
  local headers = ngx.req.get_headers(0)
  local function has(name, ...)
    local values = rawget(headers, name)
    for _, value in ipairs(type(values) == "table" and values or {values}) do
      for _, regex in ipairs({...}) do
        if ngx.re.find(value, regex, "joi") then return true end
      end
    end
    return false
  end
  return ${tests.join(' and ')}
end`;
}

/**
 * Matches the requests that meet these conditions either before or after their path is decoded, but not both, such as
 * `/shop%2Fadmin`. The gateway routes by the decoded path and forwards the path as it was sent, and AWS does not say
 * which one it routes by.
 */
export function ambiguousPaths(conditions: readonly Condition[]): Match | undefined {
  const disagreements = conditions.flatMap((condition): Expression[] => {
    const { globs, regexes } = patternsOf(condition);
    const decoded = condition.Field === 'path-pattern' ? anyOf(optionsOf(condition)) : undefined;
    const beforeQuery = (regex: string): string => `^[^?]*?(?:${regex.replace(/(?<!\\)\$(?=$|[|)])/g, '(?=\\?|$$)')})`;
    const sent = anyOf([
      ...globs.map(sentPathOption),
      ...regexes.map((it) => ['real_request_uri', '~~', beforeQuery(it)]),
    ]);
    return decoded && sent ? [['AND', ['OR', decoded, sent], ['!AND', decoded, sent]]] : [];
  });
  if (disagreements.length === 0) return undefined;
  const pathHas = (regex: string): Expression => ['real_request_uri', '~*', `^[^?]*?(?:${regex})`];
  // With either of these, the path can be read in more than two ways.
  const dotSegment = pathHas('(?:/|%2f)(?:\\.|%2e){1,2}(?:[/?#]|%2f|$)');
  const encodedLetterOrDigit = pathHas('%(?:3[0-9]|[46][1-9a-f]|[57][0-9a])');
  return { vars: [pathHas('//|%2f|%0a|#'), ['OR', dotSegment, encodedLetterOrDigit, ...disagreements]] };
}

/** The conditions as a person would read them, for the route's description. */
export function describeConditions(conditions: readonly Condition[]): string {
  const described = conditions.map((condition) => {
    const { globs, regexes } = patternsOf(condition);
    const pairs = condition.QueryStringConfig?.Values?.map(({ Key, Value }) => (Key ? `${Key}=${Value}` : Value));
    const values = pairs ?? (condition.HttpRequestMethodConfig ?? condition.SourceIpConfig)?.Values;
    return `${condition.HttpHeaderConfig?.HttpHeaderName ?? condition.Field} ${(values ?? [...globs, ...regexes]).join(' or ')}`;
  });
  return described.join(', and ') || 'any other request';
}
