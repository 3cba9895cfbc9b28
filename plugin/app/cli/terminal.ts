/**
 * Everything that a command prints passes through here. Anyone who can tag an instance writes part of our output, so
 * control characters in all text are escaped. The only control sequences that reach a terminal are the ones made in
 * this file.
 */

export interface Stream {
  readonly isTTY?: boolean;
  readonly columns?: number;
  write(text: string): unknown;
}

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Surroundings {
  readonly env: Environment;
  readonly stdout: Stream;
  readonly stderr: Stream;
}

const TONES = { good: 32, bad: 31, warn: 33, strong: 1, faint: 2 };

export type Tone = keyof typeof TONES;
export type Text = string | { readonly text: string; readonly tone: Tone };

export function toned(tone: Tone, text: string): Text {
  return { tone, text };
}

/** Control characters, line separators, and invisible ones such as those that reverse the direction of text. */
const UNSAFE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Escapes unsafe characters as JSON does, so that escaping a JSON document does not change its value. */
function neutralise(text: string): string {
  return text.replace(UNSAFE, (found) =>
    found.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

/** The same, but it keeps line breaks. Use it only if the line breaks are our own. */
export function neutraliseLines(text: string): string {
  return text.split('\n').map(neutralise).join('\n');
}

const plain = (part: Text): string => neutralise(typeof part === 'string' ? part : part.text);

/** Progress is first shown after this long, and then at most this often. A log gets fewer lines than a terminal. */
const QUIET_MS = { terminal: 100, log: 2000 };

export class Terminal {
  readonly #stdout: Stream;
  readonly #stderr: Stream;
  readonly #colour: boolean;
  readonly #redraws: boolean;
  #progressAt = performance.now();
  #progressShown = false;

  constructor({ env, stdout, stderr }: Surroundings) {
    this.#stdout = stdout;
    this.#stderr = stderr;
    this.#colour = stdout.isTTY === true && !env.NO_COLOR && env.TERM !== 'dumb';
    this.#redraws = stderr.isTTY === true && env.TERM !== 'dumb';
  }

  line(...parts: readonly Text[]): void {
    this.#print(this.#stdout, parts.map((part) => this.#paint(part)).join(''));
  }

  /** Prints aligned columns. The last one is not padded, so it may be long. */
  table(rows: readonly (readonly Text[])[], indent = ''): void {
    const widths: number[] = [];
    for (const row of rows) {
      for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, plain(cell).length);
    }
    for (const row of rows) {
      const cells = row.map(
        (cell, column) => this.#paint(cell) + ' '.repeat((widths[column] ?? 0) - plain(cell).length),
      );
      this.#print(this.#stdout, indent + cells.join('  ').trimEnd());
    }
  }

  json(value: unknown): void {
    this.#print(this.#stdout, neutraliseLines(JSON.stringify(value, null, 2)));
  }

  /** Prints to stderr, so that stdout can be piped to another program. */
  note(text: string): void {
    this.#print(this.#stderr, neutralise(text));
  }

  /** Shows progress. A terminal gets one line that is redrawn, and any other output gets a new line now and then. */
  progress(text: string): void {
    const now = performance.now();
    if (now - this.#progressAt < (this.#redraws ? QUIET_MS.terminal : QUIET_MS.log)) return;
    this.#progressAt = now;
    this.#progressShown = this.#redraws;
    const line = neutralise(text);
    this.#stderr.write(this.#redraws ? `\r\x1b[K${line.slice(0, (this.#stderr.columns || 80) - 1)}` : `${line}\n`);
  }

  /** Shows that slow work is still going on. */
  async during<T>(doing: string, work: Promise<T>): Promise<T> {
    let seconds = 0;
    const timer = setInterval(() => this.progress(`${doing} (${++seconds}s)`), 1000);
    try {
      return await work;
    } finally {
      clearInterval(timer);
    }
  }

  #paint(part: Text): string {
    return typeof part === 'string' || !this.#colour ? plain(part) : `\x1b[${TONES[part.tone]}m${plain(part)}\x1b[0m`;
  }

  #print(stream: Stream, line: string): void {
    if (this.#progressShown) this.#stderr.write('\r\x1b[K');
    this.#progressShown = false;
    stream.write(`${line}\n`);
  }
}
