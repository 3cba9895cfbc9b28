/**
 * One YAML or JSON file as plain data that remembers its lines. Anchors and merge keys are resolved within limits,
 * and no message quotes the file's values.
 */
import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  type Pair,
  parseAllDocuments,
  visit,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import { formatPath, type Path, type Problem } from '../lib/problems.js';
import { ConfigError, type ConfigProblem } from './error.js';
import { type ReadText, readText } from './text.js';

const MAX_VALUES = 1_000_000;
const MAX_DEPTH = 64;

/** What a copy from a web page or a word processor leaves in unquoted text. */
const PASTED: readonly (readonly [RegExp, string])[] = [
  [/(^|^-|:)[\u00a0\u200b]|[\u00a0\u200b]$/, 'has a no-break or zero-width space; retype it, or quote the value'],
  [/^[“”„‘’]/, 'has curly quotes; use straight ones'],
  [/^```/, 'has a Markdown fence; remove it'],
];

/** Gives a scalar its final value, from what YAML made of it and how it was spelt. */
export type Interpret = (path: Path, value: unknown, spelling: string) => unknown;

export class ConfigDocument {
  readonly #file: string;
  readonly #counter = new LineCounter();
  readonly #root: unknown;
  readonly #targets = new Map<Alias, Node | undefined>();
  readonly #lines = new Map<string, number | undefined>();
  #budget = 0;

  /** Throws a `ConfigError` unless the file holds one well-formed document. */
  constructor(file: string, read: ReadText = readText) {
    this.#file = file;
    const source = read(file);
    if (!source.ok) throw this.#error(source.line, [], source.message);
    // Duplicate keys are found below, where their field is known.
    const options = { lineCounter: this.#counter, prettyErrors: false, uniqueKeys: false };
    const documents = parseAllDocuments(source.text, options);
    for (const document of documents) this.#refusePasted(document);
    const [flaw] = documents.flatMap(flawsOf);
    if (flaw !== undefined) {
      const { line } = this.#counter.linePos(flaw.pos[0]);
      throw this.#error(line, [], syntaxMessage(flaw, source.text.split('\n')[line - 1] ?? ''));
    }
    // Templates leave empty documents behind.
    const [document, another] = documents.filter(({ contents }) => !isScalar(contents) || contents.value !== null);
    if (document === undefined) throw this.#error(undefined, [], 'is empty');
    if (another) throw this.#error(this.#lineOf(another.contents), [], 'holds several YAML documents; keep one');
    this.#root = document.contents;
    // The library searches the whole document for each alias; one pass serves them all.
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_key, node) => {
        if (isAlias(node)) this.#targets.set(node, anchors.get(node.source));
        else if (node.anchor !== undefined) anchors.set(node.anchor, node);
      },
    });
  }

  /** Throws a `ConfigError` at a duplicate key or a broken alias. */
  toValue(interpret: Interpret = (_path, value) => value): unknown {
    this.#budget = MAX_VALUES;
    this.#lines.set('[]', this.#lineOf(this.#root));
    return this.#convert(this.#root, [], interpret);
  }

  /** At the field's line, or that of its nearest parent where it is missing. Call `toValue` first. */
  locate({ path, message }: Problem): ConfigProblem {
    let line: number | undefined;
    for (let length = path.length; line === undefined && length >= 0; length--) {
      line = this.#lines.get(JSON.stringify(path.slice(0, length)));
    }
    return { file: this.#file, line, field: formatPath(path), message };
  }

  /** To YAML these are letters, so they would break the file for no visible reason, or change a tag's value. */
  #refusePasted(document: Document): void {
    visit(document, {
      Scalar: (_key, node) => {
        const found = node.type === 'PLAIN' && PASTED.find(([pattern]) => pattern.test(node.source ?? ''));
        if (found) throw this.#error(this.#lineOf(node), [], found[1]);
      },
    });
  }

  #convert(written: unknown, path: Path, interpret: Interpret): unknown {
    const node = this.#follow(written, path, path.length);
    const child = (step: string | number, start: unknown, value: unknown): unknown => {
      const childPath = [...path, step];
      this.#lines.set(JSON.stringify(childPath), this.#lineOf(start));
      return this.#convert(value, childPath, interpret);
    };
    if (isSeq(node)) return node.items.map((item, index) => child(index, item, item));
    if (isMap(node)) {
      const pairs = [...this.#pairs(node, path, path.length)];
      return Object.fromEntries(pairs.map(([name, pair]) => [name, child(name, pair.key, pair.value)]));
    }
    return isScalar(node) ? interpret(path, node.value, node.source ?? '') : null;
  }

  /** A map's own keys win over merged ones, and earlier merged ones over later. */
  #pairs(map: YAMLMap, path: Path, depth: number): Map<string, Pair> {
    const own = new Map<string, Pair>();
    const merged: [string, Pair][] = [];
    for (const pair of map.items) {
      const name = this.#nameOf(pair, path);
      const earlier = own.get(name);
      if (earlier !== undefined) {
        const message = `is given twice; it is also on line ${this.#lineOf(earlier.key)}`;
        throw this.#error(this.#lineOf(pair.key), [...path, name], message);
      }
      if (name !== '<<') {
        own.set(name, pair);
        continue;
      }
      const value = this.#follow(pair.value, path, depth);
      for (const item of isSeq(value) ? value.items : [value]) {
        const source = this.#follow(item, path, depth);
        if (!isMap(source)) throw this.#error(this.#lineOf(pair.key), path, '<< takes a map, or a list of maps');
        for (const entry of this.#pairs(source, path, depth + 1)) merged.push(entry);
      }
    }
    for (const [name, pair] of merged) if (!own.has(name)) own.set(name, pair);
    return own;
  }

  #nameOf(pair: Pair, path: Path): string {
    const key = this.#follow(pair.key, path, 0);
    if (!isScalar(key)) throw this.#error(this.#lineOf(key), path, 'a key must be text; is a template unrendered?');
    const name = key.source ?? '';
    // YAML reads `{key:value}` as one key, which later messages would print, secret and all.
    const field = pair.value === null ? /^(\w+)[:=]./.exec(name)?.[1] : undefined;
    if (field !== undefined) throw this.#error(this.#lineOf(key), [...path, field], 'put ": " before the value');
    if (name === '__proto__') throw this.#error(this.#lineOf(key), [...path, name], 'cannot be a key');
    return name;
  }

  #follow(node: unknown, path: Path, depth: number): unknown {
    if (depth > MAX_DEPTH || --this.#budget < 0) {
      const message = `nests over ${MAX_DEPTH} deep or has over ${MAX_VALUES} values, with its aliases expanded`;
      throw this.#error(this.#lineOf(node), path.slice(0, 1), message);
    }
    if (!isAlias(node)) return node;
    const target = this.#targets.get(node);
    if (target !== undefined) return target;
    throw this.#error(this.#lineOf(node), path, 'names no anchor above it; quote a value that starts with *');
  }

  #lineOf(node: unknown): number | undefined {
    return isNode(node) && node.range ? this.#counter.linePos(node.range[0]).line : undefined;
  }

  #error(line: number | undefined, path: Path, message: string): ConfigError {
    return new ConfigError([{ file: this.#file, line, field: formatPath(path), message }]);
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
