import { generate, joined, NULL_CODE } from "@hibana/records";

// Most columns may be null and are not nested. Their levels are one bit each, and are never unpacked.

const ONES = Uint8Array.from({ length: 256 }, (_, byte) => byte.toString(2).replaceAll("0", "").length);

function onesIn(bytes: Uint8Array, at: number, bits: number): number {
  const end = at + (bits >> 3);
  let count = bits & 7 ? ONES[bytes[end] & ((1 << (bits & 7)) - 1)] : 0;
  for (let i = at; i < end; i++) count = (count + ONES[bytes[i]]) | 0;
  return count;
}

/** Places the rows from `row` to `end`, whose bits start at `bit`, and gives the next value's index. */
type Place = (
  bytes: Uint8Array,
  bit: number,
  codes: Int32Array,
  next: number,
  places: Int32Array,
  row: number,
  end: number,
) => number;

// Nulls come at random, so there is no branch on them. `NULL_CODE` has every bit set.
const placeOne = (row: string, flag: string): string =>
  `flag = ${flag} & 1; places[${row}] = codes[next] | (flag - 1); next = (next + flag) | 0;`;

const placeBits = generate<Place>(
  "place-bits",
  `(bytes, bit, codes, next, places, row, end) => {
    let flag = 0;
    while (row < end) {
      if ((bit & 7) > 0 || end - row < 8) {
        ${placeOne("row++", "(bytes[bit >>> 3] >> (bit++ & 7))")}
        continue;
      }
      for (const last = end - 8; row <= last; row += 8, bit += 8) {
        const byte = bytes[bit >>> 3];
        ${joined(8, (i) => placeOne(`(row + ${i}) | 0`, `(byte >> ${i})`), "\n")}
      }
    }
    return next;
  }`,
);

/** Which rows of a page have a value. */
export class Presence {
  /** How many do. */
  readonly count: number;
  private readonly bytes: Uint8Array;
  /** Where the next run starts. */
  private at = 0;
  /** What is left of the current one. */
  private rows = 0;
  private bit = 0;
  private isPacked = false;

  constructor(bytes: Uint8Array, length: number) {
    this.bytes = bytes;
    let count = 0;
    for (let left = length; left > 0; left -= this.rows) {
      this.startRun();
      const rows = Math.min(left, this.rows);
      const at = this.bit >>> 3;
      if (at + (this.isPacked ? (rows + 7) >>> 3 : 1) > bytes.length) throw new Error("a page ends too soon");
      if (!this.isPacked && bytes[at] > 1) throw new Error("a level is out of range");
      count += this.isPacked ? onesIn(bytes, at, rows) : rows * bytes[at];
    }
    this.count = count;
    this.at = this.rows = 0;
  }

  /** Gives each of the next rows the next of some codes, or `NULL_CODE`, and says how many codes that took. */
  place(codes: Int32Array, places: Int32Array): number {
    const { bytes } = this;
    let count = 0;
    for (let row = 0, end = 0; row < places.length; row = end) {
      if (this.rows === 0) this.startRun();
      end = Math.min(places.length, row + this.rows);
      this.rows -= end - row;
      if (this.isPacked) {
        count = placeBits(bytes, this.bit, codes, count, places, row, end);
        this.bit += end - row;
      } else if (bytes[this.bit >>> 3] === 0) for (let i = row; i < end; i++) places[i] = NULL_CODE;
      else for (let i = row; i < end; i++) places[i] = codes[count++];
    }
    return count;
  }

  private startRun(): void {
    let header = 0;
    for (let shift = 0, byte = 128; byte > 127; shift += 7) {
      byte = this.bytes[this.at++];
      header |= (byte & 127) << shift;
    }
    this.isPacked = (header & 1) === 1;
    this.rows = (header >>> 1) * (this.isPacked ? 8 : 1);
    this.bit = 8 * this.at;
    this.at += this.isPacked ? header >>> 1 : 1;
  }
}
