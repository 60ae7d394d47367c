import { allocate, isSmallArray, recycle } from "../buffers.ts";

/** The least and the greatest of some integers. */
export class Extent {
  least = 2 ** 31 - 1;
  greatest = -(2 ** 31);

  include(integers: Int32Array, length: number): void {
    let least = this.least | 0;
    let greatest = this.greatest | 0;
    for (let row = 0; row < length; row++) {
      if (integers[row] < least) least = integers[row];
      if (integers[row] > greatest) greatest = integers[row];
    }
    this.least = least;
    this.greatest = greatest;
  }

  /** Whether a place for each integer in it takes about as much memory as a hash table of so many keys, or little. */
  isDense(keys: number): boolean {
    const places = this.greatest - this.least;
    return places < Math.min(1 << 27, (isSmallArray(4 * places) ? 64 : 16) * keys);
  }
}

/** Numbers integers that lie close together, as ids do. Each has a place of its own, so nothing is hashed or compared. */
export class IntegerIndex {
  /** Each integer's id plus one, so that zero means absent. */
  private places: Int32Array = new Int32Array(0);
  private first = 0;

  get bytes(): number {
    return this.places.byteLength;
  }

  /** Makes room for these integers, and for more on the side that has grown. */
  cover({ least, greatest }: Extent): void {
    const { places, first } = this;
    const isBelow = least < first;
    if (least > greatest || (!isBelow && greatest < first + places.length)) return;
    const [from, to] = places.length === 0 ? [least, greatest + 1] : [first, first + places.length];
    const spare = Math.max(16, (greatest - least) >> (places.length === 0 ? 4 : 1));
    const start = isBelow || places.length === 0 ? Math.max(least - spare, -(2 ** 31)) : from;
    const end = greatest + 1 >= to ? greatest + 1 + spare : to;
    this.places = allocate(Int32Array, end - start).fill(0);
    if (places.length > 0) this.places.set(places, first - start);
    this.first = start;
    recycle(places);
  }

  /** The integers must be covered. New ones are numbered from `known` on. Gives the number of keys afterwards. */
  intern(integers: Int32Array, ids: Int32Array, known: number): number {
    const { places } = this;
    const first = this.first | 0;
    let size = known | 0;
    // A loop that only loads lets the most cache misses overlap.
    for (let row = 0; row < ids.length; row++) ids[row] = places[(integers[row] - first) | 0];
    for (let row = 0; row < ids.length; row++) {
      const at = (integers[row] - first) | 0;
      const found = places[at];
      // All bits are set for a new key. A branch would often be mispredicted.
      const isNew = (found - 1) >> 31;
      size = (size - isNew) | 0;
      const id = found | (size & isNew);
      places[at] = id;
      ids[row] = id - 1;
    }
    return size;
  }

  find(integers: Int32Array, ids: Int32Array): void {
    const { places, first } = this;
    const [length, placeCount] = [ids.length, places.length];
    for (let row = 0; row < length; row++) {
      const at = integers[row] - first;
      ids[row] = at >= 0 && at < placeCount ? places[at] - 1 : -1;
    }
  }

  set(integer: number, id: number): void {
    this.places[integer - this.first] = id + 1;
  }

  forEach(visit: (integer: number, id: number) => void): void {
    const { places, first } = this;
    for (let at = 0; at < places.length; at++) if (places[at] !== 0) visit(first + at, places[at] - 1);
  }

  release(): void {
    recycle(this.places);
  }
}
