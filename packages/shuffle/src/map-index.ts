import { crc32 } from "node:zlib";
import { CorruptDataError } from "@hibana/records";
import { pushSpan, type Spans, spannedBytes } from "@hibana/task";

/**
 * A map output's index says where each reducer's bytes are. It has:
 * - a header of four 32-bit words: the format's mark and version, the layout, the number of reducers, the core;
 * - three words for each reducer: its first span, how many it has, and their checksum;
 * - the spans, each a position and a length in 64-bit floats.
 */
const MARK_AND_VERSION = 0x01494248;
const HEADER_BYTES = 16;
const ENTRY_BYTES = 12;
const SPAN_BYTES = 16;

const LAYOUTS = ["sort", "hash", "consolidated"] as const;
export type Layout = (typeof LAYOUTS)[number];

/** What the names of a map output's data files follow from. */
export interface FileLayout {
  readonly layout: Layout;
  readonly core: number;
}

function spansStart(numReducers: number): number {
  return HEADER_BYTES + ENTRY_BYTES * (numReducers + (numReducers % 2));
}

export class IndexBuilder {
  private readonly spans: number[][];

  constructor(numReducers: number) {
    this.spans = Array.from({ length: numReducers }, () => []);
  }

  add(reducer: number, position: number, length: number): void {
    pushSpan(this.spans[reducer], position, length);
  }

  sizes(): Float64Array {
    return Float64Array.from(this.spans, spannedBytes);
  }

  encode({ layout, core }: FileLayout): Uint8Array {
    const numReducers = this.spans.length;
    const start = spansStart(numReducers);
    const bytes = new Uint8Array(start + this.spans.reduce((sum, spans) => sum + spans.length * 8, 0));
    const words = new Uint32Array(bytes.buffer);
    const numbers = new Float64Array(bytes.buffer, start);
    words.set([MARK_AND_VERSION, LAYOUTS.indexOf(layout), numReducers, core]);
    const seed = crc32(bytes.subarray(0, HEADER_BYTES));
    let first = 0;
    this.spans.forEach((spans, reducer) => {
      if (spans.length === 0) return;
      numbers.set(spans, first * 2);
      const encoded = new Uint8Array(bytes.buffer, start + first * SPAN_BYTES, spans.length * 8);
      words.set([first, spans.length / 2, crc32(encoded, (seed ^ reducer) >>> 0)], 4 + reducer * 3);
      first += spans.length / 2;
    });
    return bytes;
  }
}

/** Reads only the parts of an index that concern one reducer. `read` gives bytes in a buffer of their own. */
export function lookUp(
  indexBytes: number,
  read: (offset: number, length: number) => Uint8Array,
  reducer: number,
): FileLayout & { readonly spans: Spans } {
  const checked = (offset: number, length: number): Uint8Array => {
    if (offset + length > indexBytes) throw new CorruptDataError("its index is truncated or damaged");
    return read(offset, length);
  };
  const header = checked(0, HEADER_BYTES);
  const [mark, layout, numReducers, core] = new Uint32Array(header.buffer);
  if (mark !== MARK_AND_VERSION) throw new CorruptDataError("its index is damaged, or is from another version");
  const [first, count, checksum] = new Uint32Array(checked(HEADER_BYTES + reducer * ENTRY_BYTES, ENTRY_BYTES).buffer);
  // Readers ask only for blocks that were reported to hold something.
  if (count === 0) throw new CorruptDataError("it is empty, but should not be");
  const encoded = checked(spansStart(numReducers) + first * SPAN_BYTES, count * SPAN_BYTES);
  if (crc32(encoded, (crc32(header) ^ reducer) >>> 0) !== checksum) throw new CorruptDataError("its index is damaged");
  return { layout: LAYOUTS[layout], core, spans: Array.from(new Float64Array(encoded.buffer)) };
}
