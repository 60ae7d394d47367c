import { Arena, allocate, type Lane, recycle, valuesOf, withRoom } from "@hibana/records";
import { CR, LF } from "../read/blocks.ts";
import { BLANK } from "../read/records.ts";
import { Refusal } from "../schema.ts";
import { PADDING_BYTES, type Progress, type RecordGrammar, type Scanner, WHOLE_BLOCK } from "./grammar.ts";
import type { Guess } from "./guess.ts";
import { arraysColumn, objectsLane } from "./lanes.ts";
import type { Sieve } from "./sieve.ts";
import { joinedBytes, type Spans } from "./values.ts";

const CAPACITY_BYTES = 1024 * 1024;
const ROWS_PER_STEP = 1024;
/** What a byte costs the library among many values in one call, if a byte of a record by itself costs 1. */
const JOINED_COST = 0.6;
const CALL_COST = 50;

/** A record that did not fit, as the library read it. */
type Misfit = readonly [rowsBefore: number, record: unknown];

/** How many scanned rows and misfits are held. */
export type Mark = readonly [rows: number, misfits: number];

export type Finding = "good" | "bad records" | "whole block";

/** Some blocks' bytes, and where the demanded values are in them. */
export class HeldRows {
  scanner: Scanner | undefined;
  readonly progress: Progress = { position: 0, rows: 0, innerBreaks: 0 };
  readonly #grammar: RecordGrammar;
  readonly #guess: Guess;
  readonly #decode: (bytes: Uint8Array) => string;
  readonly #bytes = allocate(Uint8Array, CAPACITY_BYTES);
  readonly #view = new DataView(this.#bytes.buffer);
  readonly #buffer = Buffer.from(this.#bytes.buffer);
  readonly #memory = new Arena();
  #spans: Int32Array = new Int32Array(0);
  #misfits: Misfit[] = [];
  #libraryBytes = 0;

  constructor(grammar: RecordGrammar, guess: Guess, decode: (bytes: Uint8Array) => string) {
    this.#grammar = grammar;
    this.#guess = guess;
    this.#decode = decode;
  }

  static canHold(bytes: number): boolean {
    return bytes + 1 + PADDING_BYTES <= CAPACITY_BYTES;
  }

  get mark(): Mark {
    return [this.progress.rows, this.#misfits.length];
  }

  /** Scans a block of whole records. */
  add(block: Buffer): Finding {
    const { progress, scanner } = this;
    const bytes = this.#bytes;
    const blockEnd = progress.position + block.length;
    const end = block[block.length - 1] === LF ? blockEnd : blockEnd + 1;
    bytes.set(block, progress.position);
    bytes[end - 1] = LF;
    bytes.fill(this.#grammar.padding, end, end + PADDING_BYTES);
    progress.innerBreaks = 0;
    let finding: Finding = "good";
    while (progress.position < end) {
      if (scanner) {
        const maxRows = progress.rows + ROWS_PER_STEP;
        this.#spans = withRoom(this.#spans, progress.rows * scanner.width, maxRows * scanner.width);
        scanner.scan(bytes, this.#view, this.#spans, progress, end, maxRows);
        if (progress.rows === maxRows || progress.position >= end) continue;
      }
      const record = this.#misfit(blockEnd);
      if (record === WHOLE_BLOCK) return "whole block";
      if (record instanceof Refusal && record !== BLANK) finding = "bad records";
    }
    return finding;
  }

  /** The records between two marks, with a `Refusal` for each blank or bad one. A sieve may drop some. */
  lane([firstRow, firstMisfit]: Mark, [endRow, endMisfit]: Mark, sieve?: Sieve): Lane {
    const misfits = this.#misfits.slice(firstMisfit, endMisfit);
    if (misfits.length === 0) return this.#scanned(firstRow, endRow, sieve);
    const values = valuesOf(this.#scanned(firstRow, endRow));
    const records: unknown[] = [];
    let row = firstRow;
    for (const [rowsBefore, record] of misfits) {
      for (; row < rowsBefore; row++) records.push(values[row - firstRow]);
      records.push(record);
    }
    for (; row < endRow; row++) records.push(values[row - firstRow]);
    return records;
  }

  clear(): void {
    this.#memory.reset();
    this.#guess.noteWork(this.progress.position, this.#libraryBytes);
    [this.progress.position, this.progress.rows, this.#misfits, this.#libraryBytes] = [0, 0, [], 0];
  }

  close(): void {
    this.#memory.close();
    recycle(this.#bytes);
    recycle(this.#spans);
  }

  #misfit(blockEnd: number): unknown {
    const { progress } = this;
    const start = progress.position;
    const end = this.#grammar.recordEnd(this.#buffer.subarray(0, blockEnd), start);
    const text = this.#decode(this.#bytes.subarray(start, end));
    const record = this.#grammar.parseRecord(text);
    progress.position = end + (this.#bytes[end] === CR && this.#bytes[end + 1] === LF ? 2 : 1);
    progress.innerBreaks += text.match(/\r\n?|\n/g)?.length ?? 0;
    this.#misfits.push([progress.rows, record]);
    this.#libraryBytes += end - start + CALL_COST;
    if (!(record instanceof Refusal) && record !== WHOLE_BLOCK) this.#guess.learn(this.#grammar, record, text);
    return record;
  }

  #scanned(firstRow: number, endRow: number, sieve?: Sieve): Lane {
    if (!this.scanner || firstRow === endRow) return [];
    const { fields, width, arrayLength } = this.scanner;
    const { spelling } = this.#grammar;
    const parse = (found: Spans): unknown[] => {
      const joined = joinedBytes(found, spelling.separator);
      this.#libraryBytes += joined.length * JOINED_COST;
      return spelling.parseValues(this.#decode(joined));
    };
    const spans = this.#spans.subarray(firstRow * width);
    const all = {
      bytes: this.#bytes,
      view: this.#view,
      spans,
      width,
      length: endRow - firstRow,
      spelling,
      parse,
      memory: this.#memory,
    };
    const rows = sieve?.passing(all, fields) ?? all;
    if (rows.length === 0) return [];
    return arrayLength ? arraysColumn(rows, fields, arrayLength) : objectsLane(rows, fields);
  }
}
