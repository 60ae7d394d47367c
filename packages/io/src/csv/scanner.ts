import { memoized } from "@hibana/records";
import type { Waiting } from "@hibana/task";
import { type Breaks, CR, LF, lineBreaks } from "../read/blocks.ts";

/** Each is one ASCII character. Without `quote`, quotes are text. Without `escape`, a quote is only escaped by doubling. */
export interface Dialect {
  readonly delimiter: string;
  readonly quote: string | undefined;
  readonly escape: string | undefined;
}

export const standardDialect = (delimiter: string): Dialect => ({ delimiter, quote: '"', escape: undefined });

/** Where the scanner is. A quote opens a field only at its start, so `5" nail` is ordinary text. */
export const State = { fieldStart: 0, unquoted: 1, quoted: 2, afterQuote: 3, escaped: 4 } as const;

const STATES = Object.values(State);
const NEAR_BYTES = 512;

function advance(state: number, char: string, dialect: Dialect): number {
  if (state === State.escaped) return State.quoted;
  if (state === State.quoted) {
    return char === dialect.quote ? State.afterQuote : char === dialect.escape ? State.escaped : State.quoted;
  }
  if (char === dialect.delimiter || char === "\n" || char === "\r") return State.fieldStart;
  return char === dialect.quote && state !== State.unquoted ? State.quoted : State.unquoted;
}

const tables = memoized((key) => {
  const dialect = JSON.parse(key) as Dialect;
  const length = STATES.length * 256;
  return Uint8Array.from({ length }, (_, index) => advance(index >> 8, String.fromCharCode(index & 255), dialect));
});

/** The next state, at `state * 256 + byte`. */
export function transitionsOf({ delimiter, quote, escape: mark }: Dialect): Uint8Array {
  return tables(JSON.stringify({ delimiter, quote, escape: mark }));
}

/** Finds the line breaks that are outside quotes. */
export class RecordBreaks implements Breaks {
  state: number;
  readonly #dialect: Dialect;
  readonly #table: Uint8Array;

  constructor(dialect: Dialect, state: number = State.fieldStart) {
    this.#dialect = dialect;
    this.#table = transitionsOf(dialect);
    this.state = state;
  }

  first(bytes: Buffer, from = 0): number {
    for (let index = from; index < bytes.length; index++) {
      const byte = bytes[index];
      this.state = this.#table[this.state * 256 + byte];
      if (this.state === State.fieldStart && (byte === LF || byte === CR)) return index;
    }
    return -1;
  }

  last(bytes: Buffer): number {
    const quote = this.#dialect.quote?.charCodeAt(0);
    const afterQuotes = quote !== undefined && bytes.includes(quote) ? bytes.lastIndexOf(quote) + 1 : 0;
    // Near the last quote, every state soon leads to the same one, so that what comes before need not be read.
    const entry = this.state;
    const from = afterQuotes > NEAR_BYTES ? this.#converge(bytes, afterQuotes - NEAR_BYTES, afterQuotes) : 0;
    const found = this.#lastFrom(bytes, from, afterQuotes);
    if (found >= 0 || from === 0) return found;
    this.state = entry;
    return this.#lastFrom(bytes, 0, afterQuotes);
  }

  /** Moves to where the state is the same whatever it was at `from`. If there is no such place it gives 0. */
  #converge(bytes: Buffer, from: number, end: number): number {
    const states = Uint8Array.from(STATES);
    for (let index = from; index < end; index++) {
      let agree = true;
      for (let i = 0; i < states.length; i++) {
        states[i] = this.#table[states[i] * 256 + bytes[index]];
        agree &&= states[i] === states[0];
      }
      if (!agree) continue;
      this.state = states[0];
      return index + 1;
    }
    return 0;
  }

  #lastFrom(bytes: Buffer, from: number, afterQuotes: number): number {
    const table = this.#table;
    let state = this.state;
    let found = -1;
    let index = from;
    for (
      ;
      index < afterQuotes || (index < bytes.length && (state === State.quoted || state === State.escaped));
      index++
    ) {
      const byte = bytes[index];
      state = table[state * 256 + byte];
      if (byte <= CR && state === State.fieldStart && (byte === LF || byte === CR)) found = index;
    }
    this.state = index < bytes.length ? table[state * 256 + bytes[bytes.length - 1]] : state;
    const inRest = lineBreaks.last(bytes.subarray(index));
    return inRest < 0 ? found : index + inRest;
  }
}

export interface RawRecord {
  readonly bytes: Buffer;
  /** Where it begins, and where the next does. */
  readonly start: number;
  readonly next: number;
}

export function* rawRecords(bytes: Buffer, dialect: Dialect, from = 0): Generator<RawRecord, void, undefined> {
  const breaks = new RecordBreaks(dialect);
  for (let start = from, next = from; start < bytes.length; start = next) {
    const found = breaks.first(bytes, start);
    const end = found < 0 ? bytes.length : found;
    next = Math.min(bytes.length, end + (bytes[end] === CR && bytes[end + 1] === LF ? 2 : 1));
    yield { bytes: bytes.subarray(start, end), start, next };
  }
}

export interface LookBack {
  readonly dialect: Dialect;
  /** Where the first record begins. */
  readonly dataStart: number;
  readonly maxRecordSize: number;
  read(start: number, end: number): Waiting<Buffer>;
}

const FIRST_WINDOW = 4096;
const MAX_WINDOW = 4 * 1024 * 1024;

/** Where a stretch of the file leads from one state, and how long it stays inside its first record. */
interface Passage {
  readonly exit: number;
  readonly unbrokenBytes: number;
}

/**
 * The scanner's exact state at a position, found without reading the file from its start. It looks back until every
 * state that the scanner could have been in leads to the same one. A state that would mean a record past the limit is
 * ruled out, because the split that holds that record fails the job.
 */
export function* stateAt(position: number, file: LookBack): Waiting<number> {
  if (!file.dialect.quote) return State.fieldStart;
  let onward: Passage[] = STATES.map((exit) => ({ exit, unbrokenBytes: 0 }));
  let window = FIRST_WINDOW;
  for (let end = position; end > file.dataStart; window = Math.min(MAX_WINDOW, window * 8)) {
    const start = Math.max(file.dataStart, end - window);
    const bytes = yield* file.read(start, end);
    onward = STATES.map((entry) => {
      const breaks = new RecordBreaks(file.dialect, entry);
      const isBroken = breaks.last(bytes) >= 0;
      const { exit, unbrokenBytes } = onward[breaks.state];
      return { exit, unbrokenBytes: isBroken ? 0 : bytes.length + unbrokenBytes };
    });
    const exits = new Set(onward.filter((way) => way.unbrokenBytes <= file.maxRecordSize).map((way) => way.exit));
    if (exits.size <= 1) return [...exits][0] ?? State.quoted;
    end = start;
  }
  return onward[State.fieldStart].exit;
}
