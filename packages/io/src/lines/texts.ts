import { fromValues, type Lane, readDecimals } from "@hibana/records";
import type { ColumnFacts } from "@hibana/task";
import { CR, LF } from "../read/blocks.ts";
import { joinedBytes, numberColumn, packedStrings, type Spans } from "../scan/values.ts";
import type { Block } from "./block.ts";
import { factsOfType, gathered, unsupported, Vector } from "./vectors.ts";

const STRINGS = [factsOfType("string")];
const STRINGS_WITH_GAPS = [factsOfType("string"), factsOfType("undefined")];

/** Strings, as spans of a block that are in order and do not overlap. None has a line break. */
export class Texts extends Vector implements Spans {
  readonly block: Block;
  readonly bytes: Buffer;
  readonly view: DataView;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly length: number;
  readonly count: number;
  /** Negative for each row that is `undefined`, whose span is empty. */
  readonly gaps: Int32Array | undefined;

  constructor(block: Block, starts: Int32Array, ends: Int32Array, gaps?: Int32Array) {
    super();
    this.block = block;
    this.bytes = block.bytes;
    this.view = block.view;
    this.starts = starts;
    this.ends = ends;
    this.length = this.count = starts.length;
    this.gaps = gaps?.includes(-1) ? gaps : undefined;
  }

  static linesOf(block: Block): Texts {
    const { bytes, length } = block;
    const marks = block.positionsOf(LF, CR);
    const starts = block.integers(marks.length);
    let count = 0;
    let start = 0;
    for (let next = 0, last = marks.length - 1; next < last; next++) {
      const at = marks[next];
      const byte = bytes[at];
      if (at < start || (byte !== LF && byte !== CR)) continue;
      starts[count] = start;
      marks[count++] = at;
      start = byte === CR && bytes[at + 1] === LF ? at + 2 : at + 1;
    }
    starts[count] = start;
    marks[count] = length;
    if (start < length) count++;
    return new Texts(block, starts.subarray(0, count), marks.subarray(0, count));
  }

  take(rows: Int32Array): Texts {
    const { block, starts, ends, gaps } = this;
    const { memory } = block;
    return new Texts(
      block,
      gathered(starts, rows, memory),
      gathered(ends, rows, memory),
      gaps && gathered(gaps, rows, memory),
    );
  }

  /** The same, but a row of -1 gives `undefined`. */
  takeWithGaps(rows: Int32Array): Texts {
    const [starts, ends] = [this.block.integers(rows.length), this.block.integers(rows.length)];
    for (let i = 0; i < rows.length; i++) {
      starts[i] = rows[i] < 0 ? 0 : this.starts[rows[i]];
      ends[i] = rows[i] < 0 ? 0 : this.ends[rows[i]];
    }
    return this.gaps ? unsupported() : new Texts(this.block, starts, ends, rows);
  }

  lane(): Lane {
    return (!this.gaps && packedStrings(this, this.block.memory, this.block.isAscii)) || this.strings();
  }

  strings(): (string | undefined)[] {
    const { gaps } = this;
    const strings = joinedBytes(this, LF).toString().split("\n");
    strings.pop();
    return gaps ? strings.map((text, row) => (gaps[row] < 0 ? undefined : text)) : strings;
  }

  facts(): readonly ColumnFacts[] {
    return this.gaps ? STRINGS_WITH_GAPS : STRINGS;
  }
}

/** Makes a value of each text. */
export interface Conversion {
  readonly type: "number" | "date";
  lane(texts: Texts): Lane;
}

/** A function that agrees with `Number` on short decimals, or with `takesPoints` off, on short integers. */
function toNumbers(convert: (text: string) => number, takesPoints: boolean): Conversion {
  return {
    type: "number",
    lane(texts) {
      const { memory } = texts.block;
      const [numbers, odd] = [memory.array(Float64Array, texts.length), memory.array(Int32Array, texts.length)];
      const others = odd.subarray(0, readDecimals(texts, numbers, odd, takesPoints));
      const strings = others.length > 0 ? texts.take(others).strings() : [];
      for (let i = 0; i < others.length; i++) numbers[others[i]] = convert(strings[i] as string);
      return numberColumn(numbers, memory);
    },
  };
}

export const CONVERSIONS = {
  Number: toNumbers(Number, true),
  parseFloat: toNumbers(parseFloat, true),
  parseInt: toNumbers((text) => parseInt(text, 10), false),
  // biome-ignore lint/correctness/useParseIntRadix: this is the user's own call
  parseIntOrHex: toNumbers((text) => parseInt(text), false),
  Date: { type: "date", lane: (texts) => fromValues(texts.strings().map((text) => new Date(text as string))) },
} satisfies Record<string, Conversion>;

/** Converted only when they are needed, and so only for the rows that filters have left by then. */
export class Converted extends Vector {
  readonly length: number;
  readonly #texts: Texts;
  readonly #conversion: Conversion;
  #lane: Lane | undefined;

  constructor(texts: Texts, conversion: Conversion) {
    super();
    this.length = texts.length;
    this.#texts = texts;
    this.#conversion = conversion;
  }

  take(rows: Int32Array): Vector {
    return new Converted(this.#texts.take(rows), this.#conversion);
  }

  lane(): Lane {
    this.#lane ??= this.#conversion.lane(this.#texts);
    return this.#lane;
  }

  facts(): readonly ColumnFacts[] {
    return [factsOfType(this.#conversion.type)];
  }
}
