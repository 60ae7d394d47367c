import { CodedColumn, type Column, fromValues } from "@hibana/records";
import type { Spelling } from "./grammar.ts";
import type { ParseSpans, Spans } from "./values.ts";

const MAX_ENTRIES = 16_384;
const MAX_ENTRY_BYTES = 64;
/** A column of the entries is made again only after this many rows for each, so that making it stays cheap. */
const ROWS_PER_ENTRY = 4;
/** By the number of bytes in use. */
const MASKS = Int32Array.of(0, 0xff, 0xffff, 0xffffff, -1);

/** Numbers the spellings of one field's strings, so that each is decoded once. It gives up on a field with many. */
export class Dictionary {
  #isFull = false;
  /** Open addressing. Each place holds 0, or where an entry starts in `#words`. */
  #places = new Int32Array(64);
  /** Each entry's hash, code and length, and then its bytes. */
  #words = new Int32Array(256);
  #usedWords = 1;
  #size = 0;
  #values: unknown[] = [];
  #column: Column | undefined;
  #rowsSinceColumn = 0;

  /** Gives nothing if these values are better kept plain. */
  coded(spans: Spans, spelling: Spelling, parse: ParseSpans): CodedColumn | undefined {
    if (this.#isFull) return undefined;
    const codes = new Int32Array(spans.count);
    const added: number[] = [];
    const highest = this.#encode(spans, codes, added, spelling.isTyped ? spelling.quote : -1);
    if (highest < 0) {
      this.#isFull = true;
      [this.#places, this.#words, this.#values, this.#column] = [new Int32Array(0), new Int32Array(0), [], undefined];
      return undefined;
    }
    if (added.length > 0) {
      const [starts, ends] = [spans.starts, spans.ends].map((all) => Int32Array.from(added, (row) => all[row]));
      for (const value of parse({ ...spans, starts, ends, count: added.length })) this.#values.push(value);
    }
    this.#rowsSinceColumn += spans.count;
    if (!this.#column || highest >= this.#column.length) {
      if (this.#rowsSinceColumn < this.#size * ROWS_PER_ENTRY) return undefined;
      this.#column = fromValues(this.#values, "record");
      this.#rowsSinceColumn = 0;
    }
    return new CodedColumn(this.#column, codes);
  }

  /** Gives the highest code, or -1 on giving up. `added` gets the rows that have new entries. */
  #encode({ view, starts, ends, count }: Spans, codes: Int32Array, added: number[], quote: number): number {
    let places = this.#places;
    let words = this.#words;
    let highest = 0;
    for (let row = 0; row < count; row++) {
      const start = starts[row];
      const length = ends[row] - start;
      const whole = length > 0 ? (length - 1) >> 2 : 0;
      const last = view.getInt32(start + whole * 4, true) & MASKS[length - whole * 4];
      let hash = last;
      for (let i = 0; i < whole; i++)
        hash = (Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) + view.getInt32(start + i * 4, true)) | 0;
      hash = Math.imul(hash ^ (hash >>> 15), 0x9e3779b1) >>> 16;
      let entry = 0;
      for (let place = hash; ; place++) {
        entry = places[place & (places.length - 1)];
        if (entry === 0) {
          if (this.#size === MAX_ENTRIES || length > MAX_ENTRY_BYTES) return -1;
          if (quote >= 0 && view.getUint8(start) !== quote) return -1;
          entry = this.#add(view, start, length, hash, last);
          added.push(row);
          places = this.#places;
          words = this.#words;
          break;
        }
        if (words[entry + 2] !== length || words[entry + 3 + whole] !== last) continue;
        let same = 0;
        while (same < whole && words[entry + 3 + same] === view.getInt32(start + same * 4, true)) same++;
        if (same === whole) break;
      }
      const code = words[entry + 1];
      codes[row] = code;
      if (code > highest) highest = code;
    }
    return highest;
  }

  #add(view: DataView, start: number, length: number, hash: number, last: number): number {
    const entry = this.#usedWords;
    if (entry + 4 + (length >> 2) > this.#words.length) {
      const larger = new Int32Array(this.#words.length * 2);
      larger.set(this.#words);
      this.#words = larger;
    }
    const words = this.#words;
    let used = entry;
    words[used++] = hash;
    words[used++] = this.#size++;
    words[used++] = length;
    for (let at = 0; at + 4 < length; at += 4) words[used++] = view.getInt32(start + at, true);
    words[used++] = last;
    this.#usedWords = used;
    if (this.#size * 4 > this.#places.length) {
      const entries = this.#places.filter((other) => other !== 0);
      this.#places = new Int32Array(this.#places.length * 2);
      for (const other of entries) this.#place(other);
    }
    this.#place(entry);
    return entry;
  }

  #place(entry: number): void {
    const mask = this.#places.length - 1;
    let place = this.#words[entry] & mask;
    while (this.#places[place] !== 0) place = (place + 1) & mask;
    this.#places[place] = entry;
  }
}
