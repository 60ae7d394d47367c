import { CodedColumn, type Column, fromValues, type KeyTable, Kind, type Memory, take } from "@hibana/records";

/** A bit for each integer of a range, if that is at most this many for each key. */
const MAX_BITS_PER_KEY = 1024;
const MAX_BITS = 1 << 27;

/** A column's 32-bit words, and how many each value has. */
function wordsOf({ kind, data, length }: Column): [words: Int32Array, stride: number] | undefined {
  if (kind === Kind.bigint) return [new Int32Array(data.buffer, data.byteOffset, 2 * length), 2];
  return kind === Kind.number && data instanceof Int32Array ? [data.subarray(0, length), 1] : undefined;
}

/** The low words of some integers. It is small enough for the processor's cache, unlike their hash table. */
class Bitmap {
  private readonly bits: Int32Array;
  private readonly mask: number;

  /** `span` must be a power of two. Words that differ by a multiple of it share a bit. */
  constructor(words: Int32Array, stride: number, span: number) {
    this.mask = span - 1;
    this.bits = new Int32Array(span / 32);
    for (let at = 0; at < words.length; at += stride) this.bits[(words[at] & this.mask) >> 5] |= 1 << words[at];
  }

  static of(keys: Column): Bitmap | undefined {
    const [words, stride] = wordsOf(keys) ?? [];
    if (!words || !stride) return undefined;
    let [least, greatest] = [words[0], words[0]];
    for (let at = 0; at < words.length; at += stride) {
      if (words[at] < least) least = words[at];
      if (words[at] > greatest) greatest = words[at];
    }
    const wanted = Math.min(greatest - least + 1, MAX_BITS_PER_KEY * keys.length, MAX_BITS);
    return new Bitmap(words, stride, 2 ** Math.max(5, Math.ceil(Math.log2(wanted || 1))));
  }

  /** Lists the rows whose words it has, with no branch on them. */
  candidates(words: Int32Array, stride: number, rows: Int32Array): Int32Array {
    const { bits, mask } = this;
    let count = 0;
    for (let row = 0; row < rows.length; row++) {
      const word = words[Math.imul(row, stride)];
      rows[count] = row;
      count = (count + ((bits[(word & mask) >> 5] >> word) & 1)) | 0;
    }
    return rows.subarray(0, count);
  }
}

/** Finds keys in a table that no longer changes. */
export class Lookup {
  private readonly table: KeyTable;
  private bitmap: Bitmap | undefined;
  private seen = 0;
  private passed = 0;
  private shared: readonly [dictionary: Column, ids: Int32Array] | undefined;

  constructor(table: KeyTable) {
    this.table = table;
    this.bitmap = Bitmap.of(table.keys.column);
  }

  /** Each key's id, or -1. */
  find(keys: Column, memory: Memory): Int32Array {
    if (keys instanceof CodedColumn) return this.byCodes(keys, memory);
    const [words, stride] = wordsOf(keys) ?? [];
    // A bitmap that lets most keys through is not worth its time.
    if (!this.bitmap || !words || !stride || this.passed > 0.5 * this.seen + 100_000) return this.table.find(keys);
    const rows = this.bitmap.candidates(words, stride, memory.array(Int32Array, keys.length));
    this.seen += keys.length;
    this.passed += rows.length;
    const ids = memory.array(Int32Array, keys.length).fill(-1);
    scatter(this.table.find(take(keys, rows, memory)), rows, ids);
    return ids;
  }

  private byCodes({ dictionary, codes, isShared }: CodedColumn, memory: Memory): Int32Array {
    let known = this.shared?.[0] === dictionary ? this.shared[1] : undefined;
    if (!known) {
      known = new Int32Array(dictionary.length + 1);
      known.set(this.table.find(NULL));
      known.set(this.find(dictionary, memory), 1);
      if (isShared) this.shared = [dictionary, known];
    }
    const ids = memory.array(Int32Array, codes.length);
    for (let row = 0; row < ids.length; row++) ids[row] = known[codes[row] + 1];
    return ids;
  }
}

const NULL = fromValues([null]);

function scatter(values: Int32Array, rows: Int32Array, into: Int32Array): void {
  for (let i = 0; i < rows.length; i++) into[rows[i]] = values[i];
}
