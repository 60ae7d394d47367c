import { type Column, Kind, take, toValues } from "@hibana/records";
import type { RangePartitioner } from "../partitioners.ts";

/** So many bytes of a string fit in a number. */
const PREFIX_BYTES = 6;

/** A number that is never less than that of an earlier string. */
function prefixOf(text: string): number {
  let prefix = 0;
  for (let at = 0, isAscii = true; at < PREFIX_BYTES; at++) {
    const unit: number = isAscii ? Math.min(text.charCodeAt(at) || 0, 0x80) : 0;
    isAscii &&= unit < 0x80;
    prefix = prefix * 256 + unit;
  }
  return prefix;
}

function prefixesOf({ length, indexes, children: [{ data }] }: Column, into: Float64Array): void {
  const view = new DataView(data.buffer, data.byteOffset, data.byteLength);
  for (let row = 0; row < length; row++) {
    const start = indexes[row];
    const size = indexes[row + 1] - start;
    let prefix = 0;
    if (size >= PREFIX_BYTES) prefix = view.getInt32(start) * 65536 + view.getUint16(start + 4);
    else for (let at = 0; at < PREFIX_BYTES; at++) prefix = prefix * 256 + (at < size ? view.getUint8(start + at) : 0);
    into[row] = prefix;
  }
}

/** Finds the partitions of a column of numbers or ASCII strings, without making its values. */
export class RangeSearch {
  private readonly partitioner: RangePartitioner;
  private readonly kind: Kind | undefined;
  private readonly direction: number;
  /** The bounds as rising numbers, padded to a power of two. */
  private readonly marks: Float64Array;
  private numbers = new Float64Array(0);

  constructor(partitioner: RangePartitioner) {
    const bounds = partitioner.bounds ?? [];
    this.partitioner = partitioner;
    this.direction = partitioner.ascending ? 1 : -1;
    this.marks = new Float64Array(2 ** Math.ceil(Math.log2(bounds.length + 1))).fill(Infinity);
    if (bounds.every((bound) => typeof bound === "string")) this.kind = Kind.string;
    else if (bounds.every((bound) => typeof bound === "number" && !Number.isNaN(bound))) this.kind = Kind.number;
    else return;
    const numbers = this.kind === Kind.string ? (bounds as string[]).map(prefixOf) : (bounds as number[]);
    this.marks.set(numbers.map((number) => this.direction * number));
  }

  /** Gives nothing for a column of any other kind. */
  partitionsOf(keys: Column): Int32Array | undefined {
    const { marks, direction } = this;
    const { length, kind } = keys;
    const isText = kind === Kind.string;
    if (kind !== this.kind || (isText && !(keys.children[0].data instanceof Uint8Array))) return undefined;
    if (this.numbers.length < length) this.numbers = new Float64Array(2 * length);
    const { numbers } = this;
    if (isText) prefixesOf(keys, numbers);
    else numbers.set(keys.data.subarray(0, length) as Float64Array);
    const partitions = new Int32Array(length);
    const unsure: number[] = [];
    for (let row = 0; row < length; row++) {
      const number = direction * numbers[row];
      let passed = 0;
      // It has no branch, which would be mispredicted half of the time.
      for (let step = marks.length >> 1; step > 0; step >>= 1) passed += step & -+(marks[passed + step - 1] < number);
      partitions[row] = passed;
      if (isText ? marks[passed] === number : Number.isNaN(number)) unsure.push(row);
    }
    if (unsure.length === 0) return partitions;
    const values = toValues(take(keys, Int32Array.from(unsure)));
    for (let i = 0; i < unsure.length; i++) partitions[unsure[i]] = this.partitioner.getPartition(values[i]);
    return partitions;
  }
}
