import type { Waiting } from "@hibana/task";
import { type Breaks, CR, LF, lineBreaks } from "../read/blocks.ts";

const QUOTE = 34;

/** Where the scanner is. A quote opens a field only at its start, so `5" nail` is ordinary text. */
export const State = { fieldStart: 0, unquoted: 1, quoted: 2, afterQuote: 3 } as const;

function advance(state: number, byte: number, delimiter: number): number {
  if (state === State.quoted) return byte === QUOTE ? State.afterQuote : State.quoted;
  if (byte === delimiter || byte === LF || byte === CR) return State.fieldStart;
  return byte === QUOTE && state !== State.unquoted ? State.quoted : State.unquoted;
}

/** Finds the line breaks that are outside quotes. */
export class RecordBreaks implements Breaks {
  state: number;
  readonly #delimiter: number;

  constructor(delimiter: string, state: number = State.fieldStart) {
    this.#delimiter = delimiter.charCodeAt(0);
    this.state = state;
  }

  first(bytes: Buffer, from = 0): number {
    for (let index = from; index < bytes.length; index++) {
      const byte = bytes[index];
      this.state = advance(this.state, byte, this.#delimiter);
      if (this.state === State.fieldStart && byte !== this.#delimiter) return index;
    }
    return -1;
  }

  last(bytes: Buffer): number {
    const delimiter = this.#delimiter;
    let state = this.state;
    let found = -1;
    if (bytes.length > 0 && !bytes.includes(QUOTE)) {
      this.state = advance(state, bytes[bytes.length - 1], delimiter);
      return state === State.quoted ? -1 : lineBreaks.last(bytes);
    }
    for (let index = 0; index < bytes.length; index++) {
      const byte = bytes[index];
      state = advance(state, byte, delimiter);
      if (state === State.fieldStart && byte !== delimiter) found = index;
    }
    this.state = state;
    return found;
  }
}

export interface RawRecord {
  readonly bytes: Buffer;
  /** Where it begins, and where the next does. */
  readonly start: number;
  readonly next: number;
}

export function* rawRecords(bytes: Buffer, delimiter: string, from = 0): Generator<RawRecord, void, undefined> {
  const breaks = new RecordBreaks(delimiter);
  for (let start = from, next = from; start < bytes.length; start = next) {
    const found = breaks.first(bytes, start);
    const end = found < 0 ? bytes.length : found;
    next = Math.min(bytes.length, end + (bytes[end] === CR && bytes[end + 1] === LF ? 2 : 1));
    yield { bytes: bytes.subarray(start, end), start, next };
  }
}

export interface LookBack {
  readonly delimiter: string;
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
  const states = Object.values(State);
  let onward: Passage[] = states.map((exit) => ({ exit, unbrokenBytes: 0 }));
  let window = FIRST_WINDOW;
  for (let end = position; end > file.dataStart; window = Math.min(MAX_WINDOW, window * 8)) {
    const start = Math.max(file.dataStart, end - window);
    const bytes = yield* file.read(start, end);
    onward = states.map((entry) => {
      const breaks = new RecordBreaks(file.delimiter, entry);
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
