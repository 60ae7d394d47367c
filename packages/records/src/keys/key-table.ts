import { allocate, recycle, withRoom } from "../buffers.ts";
import type { Column } from "../column/column.ts";
import { ColumnStore } from "../column/store.ts";
import { take } from "../column/take.ts";
import { KeyTag } from "./canonical.ts";
import { Extent, IntegerIndex } from "./integer-index.ts";
import { hashWords, LONG_KEY, type PackedKeys, packedKeys, smallIntegers } from "./packed.ts";

/** A slot is a key's three words and then its id plus one, so that zero means empty. */
const SLOT_WORDS = 4;
const INITIAL_BITS = 4;
const MAX_LOAD = 0.6;
/** So many are loaded ahead, and are still in the nearest cache when they are compared. */
const WARMED_SLOTS = 512;

/** Written so that the loads which only warm the cache are not optimised away. */
const touched = new Int32Array(1);

/**
 * Numbers distinct keys 0, 1, 2… in order of first appearance, by open addressing in one typed array. It works on a
 * batch at a time, in separate loops, so that the cache misses of many keys overlap. Dense integers get an index instead.
 */
export class KeyTable {
  size = 0;
  /** Each key as it first appeared, by id. Stays empty when `keepsKeys` is off. */
  readonly keys: ColumnStore = new ColumnStore();
  private readonly keepsKeys: boolean;
  private bits = INITIAL_BITS;
  private slots: Int32Array = new Int32Array(SLOT_WORDS << INITIAL_BITS);
  private longWords: Int32Array = new Int32Array(0);
  private longWordCount = 0;
  /** Of the keys, for as long as all are integers. */
  private extent: Extent | undefined = new Extent();
  /** Used in place of the slots, if it is set. */
  private index: IntegerIndex | undefined;
  /** The keys just given, if they have not been hashed. */
  private unhashed: Column | undefined;

  constructor(keepsKeys = true) {
    this.keepsKeys = keepsKeys;
  }

  /** Counts the slots twice once they are close to doubling. */
  get bytes(): number {
    if (this.index) return this.index.bytes + this.keys.bytes;
    const growsSoon = this.size > MAX_LOAD * 0.9 * 2 ** this.bits;
    return this.slots.byteLength * (growsSoon ? 3 : 1) + this.longWordCount * 4 + this.keys.bytes;
  }

  /** Each key's id, adding those that are new. `ids` must be as long as the keys. */
  intern(keys: Column, ids: Int32Array = new Int32Array(keys.length)): Int32Array {
    const integers = smallIntegers(keys);
    if (integers) this.extent?.include(integers, keys.length);
    else this.extent = undefined;
    this.makeRoom(this.size + keys.length);
    const known = this.size;
    this.unhashed = this.index && keys;
    if (this.index) this.size = this.index.intern(integers as Int32Array, ids, known);
    else this.probe(packedKeys.pack(keys, integers), ids, true);
    if (this.keepsKeys && this.size > known) {
      this.keys.append(this.size - known === keys.length ? keys : take(keys, firstRows(ids, known, this.size)));
    }
    return ids;
  }

  /** Begins with the hashes of the keys just given. It is valid until any other keys are hashed. */
  get latestHashes(): Int32Array {
    return (this.unhashed ? packedKeys.pack(this.unhashed) : packedKeys).hashes;
  }

  /** Each key's id, or -1. */
  find(keys: Column): Int32Array {
    const integers = smallIntegers(keys);
    if (this.index && !integers) this.useSlots(this.size);
    const ids = new Int32Array(keys.length);
    this.unhashed = this.index && keys;
    if (this.index) this.index.find(integers as Int32Array, ids);
    else this.probe(packedKeys.pack(keys, integers), ids, false);
    return ids;
  }

  /** Empties the table and gives up its memory. */
  clear(): void {
    recycle(this.slots);
    recycle(this.longWords);
    this.keys.clear();
    this.size = 0;
    this.bits = INITIAL_BITS;
    this.slots = new Int32Array(SLOT_WORDS << INITIAL_BITS);
    this.longWords = new Int32Array(0);
    this.longWordCount = 0;
    this.index?.release();
    this.index = this.unhashed = undefined;
    this.extent = new Extent();
  }

  private makeRoom(count: number): void {
    const { extent, index } = this;
    const isFull = count > MAX_LOAD * 2 ** this.bits;
    // The last batch may have been longer, so an index is given up later than it is taken up.
    if (index && extent?.isDense(2 * count)) index.cover(extent);
    else if (index) this.useSlots(count);
    else if (isFull && extent?.isDense(count)) this.useIndex(extent);
    else while (count > MAX_LOAD * 2 ** this.bits) this.grow();
  }

  private useIndex(extent: Extent): void {
    const { slots } = this;
    const index = new IntegerIndex();
    index.cover(extent);
    for (let slot = 0; slot < slots.length; slot += SLOT_WORDS) {
      if (slots[slot + 3] !== 0) index.set((slots[slot] >>> 8) | (slots[slot + 1] << 24), slots[slot + 3] - 1);
    }
    this.index = index;
    this.slots = new Int32Array(0);
    recycle(slots);
  }

  /** It then has room for twice as many keys, so that it cannot change back and forth with each batch. */
  private useSlots(count: number): void {
    this.bits = Math.max(INITIAL_BITS, Math.ceil(Math.log2((2 * count) / MAX_LOAD)));
    const slots = allocate(Int32Array, SLOT_WORDS * 2 ** this.bits).fill(0);
    this.index?.forEach((integer, id) => {
      const first = KeyTag.int32 | (integer << 8);
      const second = integer >>> 24;
      const slot = freeSlot(slots, hashWords(first, second, 0), 32 - this.bits);
      slots[slot] = first;
      slots[slot + 1] = second;
      slots[slot + 3] = id + 1;
    });
    this.index?.release();
    this.index = undefined;
    this.slots = slots;
  }

  private probe(packed: PackedKeys, ids: Int32Array, inserts: boolean): void {
    for (let from = 0; from < ids.length; from += WARMED_SLOTS)
      this.probeSome(packed, ids, from, Math.min(ids.length, from + WARMED_SLOTS), inserts);
  }

  private probeSome(packed: PackedKeys, ids: Int32Array, from: number, to: number, inserts: boolean): void {
    const { words, hashes } = packed;
    const { slots } = this;
    const shift = 32 - this.bits;
    const mask = slots.length - 1;
    let sum = 0;
    for (let row = from; row < to; row++) sum |= slots[homeSlot(hashes[row], shift)];
    touched[0] = sum;

    for (let row = from; row < to; row++) {
      const first = words[row * 3];
      const second = words[row * 3 + 1];
      const third = words[row * 3 + 2];
      const isLong = (first & 0xff) === LONG_KEY;
      let slot = homeSlot(hashes[row], shift);
      while (slots[slot + 3] !== 0) {
        if (slots[slot] === first && slots[slot + 1] === second) {
          if (isLong ? this.sameLongKey(packed, third, slots[slot + 2], first >> 8) : slots[slot + 2] === third) break;
        }
        slot = (slot + SLOT_WORDS) & mask;
      }
      if (slots[slot + 3] === 0 && inserts) {
        slots[slot] = first;
        slots[slot + 1] = second;
        slots[slot + 2] = isLong ? this.keepLongKey(packed, third, first >> 8) : third;
        slots[slot + 3] = ++this.size;
      }
      ids[row] = slots[slot + 3] - 1;
    }
  }

  private sameLongKey({ long }: PackedKeys, from: number, stored: number, count: number): boolean {
    const { longWords } = this;
    for (let i = 0; i < count; i++) if (longWords[stored + i] !== long.getInt32(from + i * 4, true)) return false;
    return true;
  }

  private keepLongKey({ long }: PackedKeys, from: number, count: number): number {
    const start = this.longWordCount;
    this.longWordCount += count;
    if (this.longWordCount > this.longWords.length)
      this.longWords = withRoom(this.longWords, start, this.longWordCount);
    for (let i = 0; i < count; i++) this.longWords[start + i] = long.getInt32(from + i * 4, true);
    return start;
  }

  private grow(): void {
    const old = this.slots;
    // Small tables skip a size, to rehash less often.
    this.bits += this.bits < 16 ? 2 : 1;
    const slots = allocate(Int32Array, SLOT_WORDS * 2 ** this.bits).fill(0);
    const shift = 32 - this.bits;
    for (let from = 0; from < old.length; from += SLOT_WORDS) {
      if (old[from + 3] === 0) continue;
      const isLong = (old[from] & 0xff) === LONG_KEY;
      const slot = freeSlot(slots, isLong ? old[from + 1] : hashWords(old[from], old[from + 1], old[from + 2]), shift);
      for (let i = 0; i < SLOT_WORDS; i++) slots[slot + i] = old[from + i];
    }
    this.slots = slots;
    recycle(old);
  }
}

/** Uses the high bits, since the keys of one partition agree in their low ones. */
function homeSlot(hash: number, shift: number): number {
  return (hash >>> shift) << 2;
}

function freeSlot(slots: Int32Array, hash: number, shift: number): number {
  let slot = homeSlot(hash, shift);
  while (slots[slot + 3] !== 0) slot = (slot + SLOT_WORDS) & (slots.length - 1);
  return slot;
}

/** The rows at which ids `from` to `to` first appear. */
export function firstRows(ids: Int32Array, from: number, to: number): Int32Array {
  const rows = new Int32Array(to - from);
  for (let row = 0, next = from; next < to; row++) {
    rows[next - from] = row;
    // No id is greater than `next`. A branch would often be mispredicted.
    next -= (next - 1 - ids[row]) >> 31;
  }
  return rows;
}
