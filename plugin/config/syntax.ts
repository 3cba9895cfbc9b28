/**
 * Parses text into one YAML document, and explains a syntax error without quoting the text, which may hold a secret.
 */
import {
  type Document,
  isScalar,
  Lexer,
  type LineCounter,
  Parser,
  parseAllDocuments,
  visit,
  type YAMLError,
} from 'yaml';

export const MAX_DEPTH = 64;
/**
 * The parser keeps an object for each word, punctuation mark, line break and run of spaces, so this bounds its memory.
 */
const MAX_TOKENS = 500_000;

/** These are left in unquoted text when it is pasted from a web page or a word processor. */
const PASTED: readonly (readonly [RegExp, string])[] = [
  [/(^|^-|:)[\u00a0\u200b]|[\u00a0\u200b]$/, 'has a no-break or zero-width space; retype it, or quote the value'],
  [/^[“”„‘’]/, 'has curly quotes; use straight ones'],
  [/^```/, 'has a Markdown fence; remove it'],
];

/** Throws an error. `offset` is the place of the mistake in the text, if it has one. */
type Refuse = (offset: number | undefined, message: string) => never;

export function parseDocument(text: string, lines: LineCounter, refuse: Refuse): Document {
  refuseHuge(text, refuse);
  // The library makes an `Error` for each mistake, and a flood of their stack traces would take a gigabyte.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  // Duplicate keys are reported later, when the name of their field is known.
  const documents = parseAllDocuments(text, { lineCounter: lines, uniqueKeys: false, prettyErrors: false });
  Error.stackTraceLimit = stackTraceLimit;
  // YAML treats these pasted characters as letters, so they would break the file for no visible reason, or change a
  // tag's value.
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
  // Templates often produce empty documents, so those are ignored.
  const [document, another] = documents.filter(
    ({ contents }) => (isScalar(contents) ? contents.value : contents) !== null,
  );
  if (another) refuse(another.contents?.range[0], 'holds several YAML documents; keep one');
  return document ?? refuse(undefined, 'is empty');
}

/** The library has no limits of its own, and a few thousand nested brackets would abort the whole process. */
function refuseHuge(text: string, refuse: Refuse): void {
  const parser = new Parser();
  let tokens = 0;
  for (const lexeme of new Lexer().lex(text)) {
    // The lexer puts this control character before each plain scalar. It is no part of the text.
    if (lexeme !== '\x1f' && ++tokens > MAX_TOKENS) {
      refuse(undefined, `has more than the limit of ${MAX_TOKENS} words, punctuation marks and spaces`);
    }
    Array.from(parser.next(lexeme));
    if (parser.stack.length > MAX_DEPTH + 2) refuse(parser.offset, `nests deeper than the limit of ${MAX_DEPTH}`);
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
