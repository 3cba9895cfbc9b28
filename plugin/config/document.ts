/**
 * Turns one YAML or JSON file into plain data, and finds the line of any field for error messages. Anchors and merge
 * keys are resolved within limits. No message quotes the file's values.
 */
import {
  type Alias,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  type Pair,
  visit,
  type YAMLMap,
} from 'yaml';
import { getOrInsert } from '../lib/collections.js';
import { formatPath, type Path, type Problem } from '../lib/problems.js';
import { ConfigError, type ConfigProblem } from './error.js';
import { MAX_DEPTH, parseDocument } from './syntax.js';
import { type ReadText, readText } from './text.js';

const MAX_VALUES = 300_000;
const MAX_ITEMS = 20_000;

/** Decides a scalar's final value, given the value that YAML parsed and the text as it was written. */
export type Interpret = (path: Path, value: unknown, spelling: string) => unknown;

export class ConfigDocument {
  readonly #file: string;
  readonly #counter = new LineCounter();
  readonly #root: unknown;
  readonly #targets = new Map<Alias, Node | undefined>();
  readonly #fields = new Map<YAMLMap, Map<string, Pair>>();
  #budget = 0;

  /** Throws a `ConfigError` unless the file holds one well-formed document. */
  constructor(file: string, read: ReadText = readText) {
    this.#file = file;
    const source = read(file);
    if (!source.ok) throw this.#error(source.line, [], source.message);
    const document = parseDocument(source.text, this.#counter, (offset, message) => {
      const line = offset === undefined ? undefined : source.text.slice(0, offset).split('\n').length;
      throw this.#error(line, [], message);
    });
    this.#root = document.contents;
    // The library would search the whole document for each alias, so we resolve them all in one pass.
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
    return this.#convert(this.#root, [], interpret);
  }

  /** Adds the field's line to a problem, or its nearest parent's if the field is missing. Call `toValue` first. */
  locate({ path, message }: Problem): ConfigProblem {
    let node = this.#root;
    let line = this.#lineOf(node);
    for (const step of path) {
      const parent = isAlias(node) ? this.#targets.get(node) : node;
      const pair = isMap(parent) ? this.#fields.get(parent)?.get(String(step)) : undefined;
      node = isSeq(parent) ? parent.items[Number(step)] : pair?.value;
      line = this.#lineOf(pair?.key ?? node) ?? line;
    }
    return { file: this.#file, line, field: formatPath(path), message };
  }

  #convert(written: unknown, path: Path, interpret: Interpret): unknown {
    const node = this.#follow(written, path, path.length);
    if (isSeq(node) && node.items.length > MAX_ITEMS) {
      throw this.#error(this.#lineOf(node), path, `has more than the limit of ${MAX_ITEMS} items`);
    }
    if (isSeq(node)) return node.items.map((item, index) => this.#convert(item, [...path, index], interpret));
    if (!isMap(node))
      return isScalar(node) ? interpret(path, node.value, node.source ?? '') : interpret(path, null, '');
    const pairs = getOrInsert(this.#fields, node, () => this.#pairs(node, path, path.length));
    return Object.fromEntries(
      [...pairs].map(([name, { value }]) => [name, this.#convert(value, [...path, name], interpret)]),
    );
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
