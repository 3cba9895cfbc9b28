/**
 * Turns a listener rule's patterns, which have `*` and `?`, into regular expressions that mean the same in PCRE and in
 * JavaScript. All other text stays text.
 *
 * The gateway takes a match that runs out of steps for no match, which would let a request pass a rule that refuses it.
 * So these expressions never go back over a `*` that has found the text after it.
 */

/** How a pattern's parts are spelt for one of the gateway's variables. */
interface Alphabet {
  /** Splits a pattern into `*`, `?` and characters. */
  readonly token: RegExp;
  readonly literal: (token: string) => string;
  readonly one: string;
  /** What a `*` repeats. */
  readonly any: string;
}

/** A piece is either a regular expression or a `*`. */
type Piece = string | { readonly any: string };

const quoted = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
const hexOf = (character: string): string[] => Buffer.from(character).toString('hex').match(/../g) ?? [];
const isEscape = (token: string): boolean => token.length === 3;
const eitherCase = (hex: string): string => hex.replace(/[a-f]/gi, (it) => `[${it.toLowerCase()}${it.toUpperCase()}]`);

const PLAIN: Alphabet = { token: /./gsu, literal: quoted, one: '.', any: '.' };

/** A decoded path can hold a line break, which `.` does not match. */
const DECODED_PATH: Alphabet = {
  token: /%[0-9a-fA-F]{2}|./gsu,
  literal: (token) => (isEscape(token) ? `\\x${token.slice(1)}` : quoted(token)),
  one: '[\\s\\S]',
  any: '[\\s\\S]',
};

const SENT_PATH: Alphabet = {
  token: DECODED_PATH.token,
  literal(token) {
    if (isEscape(token)) return eitherCase(token);
    return /[a-zA-Z0-9/]/.test(token) ? token : `(?:${quoted(token)}|%${hexOf(token).map(eitherCase).join('%')})`;
  },
  one: '(?:%[0-9a-fA-F]{2}|[^?])',
  any: '[^?]',
};

/** The query is not decoded, so each character is matched in every spelling. `\*` and `\?` are text. */
function queryAlphabet(separators: string): Alphabet {
  return {
    token: /\\[*?]|./gsu,
    literal(token) {
      const character = token.replace(/^\\(?=.)/, '');
      const encoded = [...new Set([character.toLowerCase(), character.toUpperCase()])].map((it) => hexOf(it).join('%'));
      const plain = character === ' ' ? ['\\+'] : separators.includes(character) ? [] : [quoted(character)];
      return `(?:${[...plain, ...encoded.map((hex) => `%${hex}`)].join('|')})`;
    },
    one: `(?:%[0-9a-f]{2}|[^${separators}])`,
    any: `[^${separators}]`,
  };
}

function piecesOf(pattern: string, { token, literal, one, any }: Alphabet): Piece[] {
  return (pattern.match(token) ?? []).map((it) => (it === '*' ? { any } : it === '?' ? one : literal(it)));
}

function expression(start: string, pieces: readonly Piece[], end: string): string {
  // After a final `*`, the rest of the text does not matter.
  if (typeof pieces.at(-1) === 'object') return expression(start, pieces.slice(0, -1), '');
  const runs = [start];
  for (const piece of pieces) runs.push(typeof piece === 'string' ? runs.pop() + piece : `${piece.any}*?`);
  // A lookahead that is captured and then consumed is an atomic group, which JavaScript has no syntax for.
  const isInner = (index: number): boolean => index > 0 && index < runs.length - 1;
  return runs.map((run, index) => (isInner(index) ? `(?=(${run}))\\${index}` : run)).join('') + end;
}

/** For a host name, or one value of a header. */
export function wholeText(pattern: string): string {
  return expression('^', piecesOf(pattern, PLAIN), '$');
}

/** For the values of a repeated header, which the gateway joins into one text. */
export function amongValues(pattern: string): string {
  return expression('(?:^|[,;] )', piecesOf(pattern, PLAIN), '(?:[,;] |$)');
}

/** For `uri`. A plain `$` would also match before a final line break. */
export function decodedPath(pattern: string): string {
  return expression('^', piecesOf(pattern, DECODED_PATH), '$(?!\\n)');
}

/** For `real_request_uri`, which is the path as the client sent it, and then the query. */
export function sentPath(pattern: string): string {
  return expression('^', piecesOf(pattern, SENT_PATH), '(?:\\?|$)');
}

/** For `args`, without regard to case. A pair without a key matches the value of any parameter, or a bare word. */
export function queryPair(key: string | undefined, value: string): string {
  const before = key ? [...piecesOf(key, queryAlphabet('&=')), '(?:=|(?=&|$))'] : ['(?:[^&=]*=|(?![^&]*=))'];
  return expression('(?:^|&)', [...before, ...piecesOf(value, queryAlphabet('&'))], '(?:&|$)');
}

/** A Lua string that holds exactly this text. */
export function luaString(text: string): string {
  const byteByByte = (character: string): string =>
    [...Buffer.from(character)].map((byte) => `\\${String(byte).padStart(3, '0')}`).join('');
  return `"${text.replace(/["\\]/g, '\\$&').replace(/[^ -~]/gu, byteByByte)}"`;
}
