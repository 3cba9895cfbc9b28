/** Text to one YAML syntax tree, within limits that bound the memory it takes. No message quotes the text. */
import {
  Composer,
  type CST,
  type Document,
  isScalar,
  Lexer,
  type LineCounter,
  Parser,
  visit,
  type YAMLError,
} from 'yaml';

export const MAX_DEPTH = 64;
/** Words, punctuation marks, line breaks and runs of spaces: the parser keeps an object for each. */
export const MAX_TOKENS = 500_000;

/** What a copy from a web page or a word processor leaves in unquoted text. */
const PASTED: readonly (readonly [RegExp, string])[] = [
  [/(^|^-|:)[\u00a0\u200b]|[\u00a0\u200b]$/, 'has a no-break or zero-width space; retype it, or quote the value'],
  [/^[“”„‘’]/, 'has curly quotes; use straight ones'],
  [/^```/, 'has a Markdown fence; remove it'],
];

/** Throws, given the offset of the flaw if it has one. */
type Refuse = (offset: number | undefined, message: string) => never;

export function parseDocument(text: string, lines: LineCounter, refuse: Refuse): Document {
  const documents = compose(tokensOf(text, lines, refuse));
  // To YAML these are letters, so they would break the file for no visible reason, or change a tag's value.
  for (const document of documents) {
    visit(document, {
      Scalar: (_key, node) => {
        const found = node.type === 'PLAIN' && PASTED.find(([pattern]) => pattern.test(node.source ?? ''));
        if (found) refuse(node.range?.[0], found[1]);
      },
    });
  }
  const [flaw] = documents.flatMap(flawsOf);
  if (flaw) refuse(flaw.pos[0], syntaxMessage(flaw, text.split('\n')[lines.linePos(flaw.pos[0]).line - 1] ?? ''));
  // Templates leave empty documents behind.
  const [document, another] = documents.filter(
    ({ contents }) => (isScalar(contents) ? contents.value : contents) !== null,
  );
  if (another) refuse(another.contents?.range[0], 'holds several YAML documents; keep one');
  return document ?? refuse(undefined, 'is empty');
}

function* tokensOf(text: string, lines: LineCounter, refuse: Refuse): Iterable<CST.Token> {
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    // The lexer announces each plain scalar with this control character.
    if (lexeme !== '\x1f' && ++count > MAX_TOKENS) {
      refuse(undefined, `has more than the limit of ${MAX_TOKENS} words, punctuation marks and spaces`);
    }
  }
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      // One is enough to refuse the file, and a flood of stray brackets would make one each.
      if (token.type === 'error') return;
    }
    if (parser.stack.length > MAX_DEPTH + 2) refuse(parser.offset, `nests deeper than the limit of ${MAX_DEPTH}`);
  }
  yield* parser.end();
}

/** The library makes an `Error` of every flaw, and their stacks would outweigh the file many times. */
function compose(tokens: Iterable<CST.Token>): Document.Parsed[] {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    // Duplicate keys are found later, where their field is known.
    return [...new Composer({ uniqueKeys: false }).compose(tokens, true)];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** The library only warns of an unknown tag, and drops it, which would silently shorten a value such as `!a b`. */
function flawsOf({ errors, warnings }: Document): YAMLError[] {
  return [...errors, ...warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
}

function syntaxMessage({ code, message }: YAMLError, lineText: string): string {
  if (code === 'TAG_RESOLVE_FAILED') return 'has an unknown YAML tag; quote a value that starts with !';
  if (code === 'BAD_DQ_ESCAPE') return 'has a bad escape; write \\\\ for a backslash, or use single quotes';
  if (message.startsWith('Alias cannot be an empty')) return 'has a bare *; quote it';
  if (/^\s*\/[/*]/.test(lineText)) return 'has a comment that neither YAML nor JSON allows; start it with #';
  const hint = /[[{].*[^"']\$\{/.test(lineText) ? '; quote a variable that stands inside [ ] or { }' : '';
  // What follows a colon in the library's message is the file's own text.
  return `is not valid YAML or JSON: ${message.replace(/(?<=\w): .*/s, '')}${hint}`;
}
