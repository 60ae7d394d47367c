import { Arena, CodedColumn, type Column, fromValues, HEAP, type Memory, sequence, toValues } from "@hibana/records";
import type { Convert } from "./from-stored.ts";
import { countPresent, type Page, pagesOf, type Stored } from "./pages.ts";
import type { Leaf } from "./schema.ts";
import type { ColumnMetaData } from "./thrift.ts";

/** How much of one column's text a batch may stand for. */
const MAX_TEXT_BYTES = 1 << 20;

/** Levels `from` to `to` of a page, and the values among them. */
interface Piece {
  readonly page: Page;
  readonly from: number;
  readonly to: number;
  readonly firstValue: number;
  readonly endValue: number;
}

/** Steps through one leaf's chunks, a batch of rows at a time. It holds one decoded page. */
export class LeafReader {
  readonly leaf: Leaf;
  /** The batch's levels, as a page has them. */
  definitions: Int32Array | undefined;
  repetitions: Int32Array | undefined;
  /**
   * For a leaf that may be null and does not repeat, if the page has nulls: for each row in which its parent is present,
   * `NULL_CODE`, or the dictionary's code, or the value's place in the batch.
   */
  places: Int32Array | undefined;
  readonly #convert: Convert;
  readonly #pageMemory = new Arena();
  #pages: Iterator<Page, void> | undefined;
  #page: Page | undefined;
  #at = 0;
  #value = 0;
  #pieces: Piece[] = [];
  #dictionary: readonly [Stored, Column] | undefined;

  constructor(leaf: Leaf, convert: Convert) {
    this.leaf = leaf;
    this.#convert = convert;
  }

  open(bytes: Uint8Array, chunk: ColumnMetaData): void {
    // A batch of a repeated leaf may span pages, which therefore cannot share their memory.
    this.#pages = pagesOf(bytes, chunk, this.leaf, this.leaf.levels.repetition > 0 ? HEAP : this.#pageMemory);
    this.#page = undefined;
  }

  close(): void {
    this.#pageMemory.close();
  }

  /** How many rows the next batch may have. */
  available(): number {
    const page = this.#current();
    if (!page) throw new Error("a column has too few rows");
    if (page.repetitions) return Infinity;
    // A dictionary's values may be far longer than the file's size suggests.
    const { length, offsets } = page.stored;
    const most = offsets?.[length] ? Math.ceil((MAX_TEXT_BYTES * length) / offsets[length]) : Infinity;
    return Math.min(most, page.length - this.#at);
  }

  /** Moves on to the next batch. */
  advance(rows: number, memory: Memory): void {
    const page = this.#page as Page;
    const pieces = page.repetitions ? this.#repeatedRows(rows) : [this.#flatRows(page, rows, memory)];
    this.#pieces = pieces;
    const { definition } = this.leaf.levels;
    this.definitions = levelsOf(pieces, "definitions", definition);
    this.repetitions = levelsOf(pieces, "repetitions", 0);
  }

  /** The batch's values, without its nulls. */
  values(memory: Memory): Column {
    const pieces = this.#pieces;
    if (pieces.length === 1) return this.#valuesIn(pieces[0], memory);
    return fromValues(pieces.flatMap((piece) => toValues(this.#valuesIn(piece, memory))));
  }

  #valuesIn({ page: { stored, codes }, firstValue, endValue }: Piece, memory: Memory): Column {
    if (!codes) return this.#convert(stored, firstValue, endValue, memory);
    if (this.#dictionary?.[0] !== stored) this.#dictionary = [stored, this.#convert(stored, 0, stored.length, HEAP)];
    return new CodedColumn(this.#dictionary[1], codes.subarray(firstValue, endValue));
  }

  #current(): Page | undefined {
    if (this.#page && this.#at < this.#page.length) return this.#page;
    this.#pageMemory.reset();
    this.#page = this.#pages?.next().value || undefined;
    this.#at = 0;
    this.#value = 0;
    return this.#page;
  }

  #takeUpTo(page: Page, to: number, count?: number): Piece {
    const [from, firstValue] = [this.#at, this.#value];
    const levels = page.definitions?.subarray(from, to);
    this.#at = to;
    this.#value += count ?? (levels ? countPresent(levels, this.leaf.levels.definition) : to - from);
    return { page, from, to, firstValue, endValue: this.#value };
  }

  #flatRows(page: Page, rows: number, memory: Memory): Piece {
    const levels = this.leaf.isOptional ? page.definitions?.subarray(this.#at, this.#at + rows) : undefined;
    this.places = undefined;
    if (!levels && !page.presence) return this.#takeUpTo(page, this.#at + rows);
    const codes = page.codes?.subarray(this.#value) ?? ordinals(rows + 1);
    const places = memory.array(Int32Array, rows);
    const [filled, count] = levels
      ? placeNested(levels, this.leaf.levels.definition, codes, places)
      : [rows, page.presence?.place(codes, places)];
    this.places = places.subarray(0, filled);
    return this.#takeUpTo(page, this.#at + rows, count);
  }

  /** A row starts at each repetition level of 0, and may go on in the next page. */
  #repeatedRows(rows: number): Piece[] {
    const pieces: Piece[] = [];
    let left = rows;
    if (this.#page?.repetitions?.[this.#at] !== 0) throw new Error("a column starts within a row");
    for (let page = this.#current(); page; page = this.#current()) {
      const repetitions = page.repetitions as Int32Array;
      let to = this.#at;
      while (to < page.length && (repetitions[to] > 0 || left-- > 0)) to++;
      if (to > this.#at) pieces.push(this.#takeUpTo(page, to));
      if (to < page.length) break;
    }
    if (left > 0) throw new Error("a column has too few rows");
    return pieces;
  }
}

function levelsOf(pieces: readonly Piece[], use: "definitions" | "repetitions", usual: number): Int32Array | undefined {
  if (pieces.length === 1) return pieces[0].page[use]?.subarray(pieces[0].from, pieces[0].to);
  const levels = new Int32Array(pieces.reduce((sum, { from, to }) => sum + to - from, 0)).fill(usual);
  let at = 0;
  for (const { page, from, to } of pieces) {
    levels.set(page[use]?.subarray(from, to) ?? [], at);
    at += to - from;
  }
  return levels;
}

let counting = new Int32Array(0) as Int32Array;

/** Begins with the numbers from 0 up to `length`. */
function ordinals(length: number): Int32Array {
  if (counting.length < length) counting = sequence(0, length);
  return counting;
}

/** Nulls come at random, so there is no branch on them. `NULL_CODE` has every bit set. */
function placeNested(
  levels: Int32Array,
  definition: number,
  codes: Int32Array,
  places: Int32Array,
): [rows: number, values: number] {
  let count = 0;
  let row = 0;
  for (let i = 0; i < levels.length; i++) {
    const depth = (levels[i] - definition) | 0;
    places[row] = codes[count] | (depth >> 31);
    count = (count + 1 + (depth >> 31)) | 0;
    row = (row + 1 + ((depth + 1) >> 31)) | 0;
  }
  return [row, count];
}
