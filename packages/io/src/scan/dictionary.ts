import { CodedColumn, type Column, fromValues, type Memory, ROWS_PER_CALL, sequence } from "@hibana/records";
import type { Spelling } from "./grammar.ts";
import type { ParseSpans, Spans } from "./values.ts";

const MAX_ENTRIES = 16_384;
const MAX_ENTRIES_OF_ALL_FIELDS = 131_072;
const MAX_ENTRY_BYTES = 64;
/** A column of the entries is made again only after this many rows for each, so that making it stays cheap. */
const ROWS_PER_ENTRY = 4;
/** So many bytes are read whatever the length, since a loop over them would be mispredicted. */
const HEAD_BYTES = 16;
/** At `length + 12 - offset`, which bytes of the word at that offset belong to the value. */
const MASKS = Int32Array.from({ length: MAX_ENTRY_BYTES + HEAD_BYTES }, (_, index) =>
  index <= 12 ? 0 : index >= 16 ? -1 : 2 ** ((index - 12) * 8) - 1,
);
const GIVEN_UP = -1;

/** Numbers the spellings of one field's strings, so that each is decoded once. It gives up on a field with many. */
export class Dictionary {
  readonly #maxEntries: number;
  #isFull = false;
  /** Open addressing. Each place holds 0, or where an entry starts in `#words`. */
  #places = new Int32Array(256);
  /** Each entry's hash, code and length, and then its bytes. The one at 0 has a length that no value has. */
  #words = new Int32Array(256).fill(-1, 0, 3);
  #usedWords = 3;
  #size = 0;
  #values: unknown[] = [];
  #column: Column | undefined;
  #rowsSinceColumn = 0;
  #longest = 0;
  #missedHash = 0;

  constructor(fieldCount: number) {
    this.#maxEntries = Math.min(MAX_ENTRIES, MAX_ENTRIES_OF_ALL_FIELDS / fieldCount);
  }

  /** Gives nothing if these values are better kept plain. */
  coded(spans: Spans, { isTyped, quote }: Spelling, parse: ParseSpans, memory: Memory): CodedColumn | undefined {
    if (this.#isFull) return undefined;
    const { bytes, view, starts, ends, count } = spans;
    const codes = memory.array(Int32Array, count);
    const [newStarts, newEnds]: number[][] = [[], []];
    const missed =
      this.#longest <= HEAD_BYTES
        ? this.#tryFirstPlaces(spans, codes, memory)
        : sequence(0, count, memory.array(Int32Array, count));
    for (let next = 0; next < missed.length; ) {
      const until = Math.min(missed.length, next + ROWS_PER_CALL);
      next = this.#lookUp(spans, codes, missed, next, until);
      if (next === until) continue;
      const row = missed[next];
      if (next === GIVEN_UP || this.#size >= this.#maxEntries || (isTyped && bytes[starts[row]] !== quote)) {
        this.#isFull = true;
        [this.#places, this.#words, this.#values, this.#column] = [new Int32Array(0), new Int32Array(0), [], undefined];
        return undefined;
      }
      this.#add(view, starts[row], ends[row] - starts[row]);
      newStarts.push(starts[row]);
      newEnds.push(ends[row]);
    }
    if (newStarts.length > 0) {
      const added = {
        bytes,
        view,
        starts: new Int32Array(newStarts),
        ends: new Int32Array(newEnds),
        count: newEnds.length,
      };
      for (const value of parse(added)) this.#values.push(value);
    }
    this.#rowsSinceColumn += count;
    if (!this.#column || (this.#column.length < this.#size && hasCodeFrom(codes, this.#column.length))) {
      if (this.#rowsSinceColumn < this.#size * ROWS_PER_ENTRY) return undefined;
      this.#column = fromValues(this.#values, "record");
      this.#rowsSinceColumn = 0;
    }
    return new CodedColumn(this.#column, codes);
  }

  /** Fills in most codes of short values, and gives the other rows. With no branch, its cache misses overlap. */
  #tryFirstPlaces({ view, starts, ends, count }: Spans, codes: Int32Array, memory: Memory): Int32Array {
    const places = this.#places;
    const words = this.#words;
    const mask = places.length - 1;
    const isHalf = this.#longest <= HEAD_BYTES / 2;
    const missed = memory.array(Int32Array, count);
    let misses = 0;
    for (let row = 0; row < count; row++) {
      const start = starts[row];
      const length = (ends[row] - start) | 0;
      const head = Math.min(length, HEAD_BYTES);
      const a = view.getInt32(start, true) & MASKS[head + 12];
      const b = view.getInt32(start + 4, true) & MASKS[head + 8];
      const c = isHalf ? 0 : view.getInt32(start + 8, true) & MASKS[head + 4];
      const d = isHalf ? 0 : view.getInt32(start + 12, true) & MASKS[head];
      const entry = places[finished(headHash(a, b, c, d)) & mask];
      let differs = (words[entry + 2] ^ length) | (words[entry + 3] ^ a) | (words[entry + 4] ^ b);
      if (!isHalf) differs |= (words[entry + 5] ^ c) | (words[entry + 6] ^ d);
      codes[row] = words[entry + 1];
      missed[misses] = row;
      misses += +(differs !== 0);
    }
    return missed.subarray(0, misses);
  }

  /** Fills in the codes of some of these rows, and gives the index of the first that has none yet. */
  #lookUp({ view, starts, ends }: Spans, codes: Int32Array, rows: Int32Array, from: number, until: number): number {
    const places = this.#places;
    const words = this.#words;
    const mask = places.length - 1;
    let hash = 0;
    let next = from;
    search: for (; next < until; next++) {
      const row = rows[next];
      const start = starts[row];
      const length = ends[row] - start;
      if (length > MAX_ENTRY_BYTES) return GIVEN_UP;
      const a = view.getInt32(start, true) & MASKS[length + 12];
      const b = view.getInt32(start + 4, true) & MASKS[length + 8];
      const c = view.getInt32(start + 8, true) & MASKS[length + 4];
      const d = view.getInt32(start + 12, true) & MASKS[length];
      hash = headHash(a, b, c, d);
      for (let at = HEAD_BYTES; at < length; at += 4) {
        hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) ^ wordAt(view, start, length, at);
      }
      hash = finished(hash);
      for (let place = hash; ; place++) {
        const entry = places[place & mask];
        if (entry === 0) break search;
        const differs = (words[entry + 2] ^ length) | (words[entry + 3] ^ a) | (words[entry + 4] ^ b);
        if ((differs | (words[entry + 5] ^ c) | (words[entry + 6] ^ d)) !== 0) continue;
        let at = HEAD_BYTES;
        while (at < length && words[entry + 3 + (at >> 2)] === wordAt(view, start, length, at)) at += 4;
        if (at < length) continue;
        codes[row] = words[entry + 1];
        break;
      }
    }
    this.#missedHash = hash;
    return next;
  }

  #add(view: DataView, start: number, length: number): void {
    const entry = this.#usedWords;
    if (entry + 3 + MAX_ENTRY_BYTES / 4 > this.#words.length) {
      const larger = new Int32Array(this.#words.length * 2);
      larger.set(this.#words);
      this.#words = larger;
    }
    const words = this.#words;
    let used = entry;
    words[used++] = this.#missedHash;
    words[used++] = this.#size++;
    words[used++] = length;
    for (let at = 0; at < length || at < HEAD_BYTES; at += 4) words[used++] = wordAt(view, start, length, at);
    this.#usedWords = used;
    this.#longest = Math.max(this.#longest, length);
    if (this.#size * 4 > this.#places.length) {
      const others = this.#places;
      this.#places = new Int32Array(others.length * 2);
      for (let place = 0; place < others.length; place++) if (others[place] !== 0) this.#place(others[place]);
    }
    this.#place(entry);
  }

  #place(entry: number): void {
    const mask = this.#places.length - 1;
    let place = this.#words[entry] & mask;
    while (this.#places[place] !== 0) place = (place + 1) & mask;
    this.#places[place] = entry;
  }
}

const headHash = (a: number, b: number, c: number, d: number): number =>
  Math.imul(a, 0x85ebca6b) ^ Math.imul(b, 0xc2b2ae35) ^ Math.imul(c, 0x27d4eb2f) ^ Math.imul(d, 0x165667b1);

const finished = (hash: number): number => Math.imul(hash ^ (hash >>> 15), 0x9e3779b1) >>> 15;

function hasCodeFrom(codes: Int32Array, first: number): boolean {
  for (let row = 0; row < codes.length; row++) if (codes[row] >= first) return true;
  return false;
}

function wordAt(view: DataView, start: number, length: number, offset: number): number {
  return view.getInt32(start + offset, true) & MASKS[length + 12 - offset];
}
