import {
  CodedColumn,
  Column,
  columnOf,
  fromValues,
  Kind,
  type Lane,
  type Memory,
  take,
  tupleColumn,
  undefinedColumn,
} from "@hibana/records";
import { type ColumnFacts, type Demand, demandOf, EACH, typeOfValue, type ValueType } from "@hibana/task";
import { objectColumn } from "../fields.ts";

/** Thrown for what only the user's own function can do. */
export const UNSUPPORTED: Error = new Error("This cannot be done on bytes");

export function unsupported(): never {
  throw UNSUPPORTED;
}

/** A value for each of some rows, none of which need exist yet. */
export abstract class Vector {
  abstract readonly length: number;
  /** Its fields and derivations, as far as they have been asked for. */
  readonly parts: Map<string, Vector> = new Map();

  /** The rows are in ascending order. */
  abstract take(rows: Int32Array): Vector;
  /** Its values, of which only this much is used. */
  abstract lane(used: Demand): Lane;
  /** One of these holds of each value. */
  abstract facts(): readonly ColumnFacts[];

  get isPrimitive(): boolean {
    return this.facts().every((facts) => "values" in facts || (facts.type !== "object" && facts.type !== "date"));
  }
}

export function factsOfType(type: ValueType): ColumnFacts {
  if (type === "null" || type === "undefined") return { values: [type === "null" ? null : undefined] };
  return { type, mayBeNull: false };
}

const OBJECTS = [factsOfType("object")];

export function gathered(values: Int32Array, rows: Int32Array, memory: Memory): Int32Array {
  const { length } = rows;
  const taken = memory.array(Int32Array, length);
  for (let i = 0; i < length; i++) taken[i] = values[rows[i]];
  return taken;
}

const TYPES = new Map<Kind, ValueType>([
  [Kind.number, "number"],
  [Kind.boolean, "boolean"],
  [Kind.string, "string"],
  [Kind.object, "object"],
]);

function factsOfLane(lane: Lane): ColumnFacts[] {
  if (lane instanceof CodedColumn)
    return [...factsOfLane(lane.dictionary), ...(lane.isNullable ? [factsOfType("null")] : [])];
  if (!(lane instanceof Column)) return Array.from(new Set(lane.map(typeOfValue)), factsOfType);
  if (lane.kind === Kind.union) return lane.children.flatMap(factsOfLane);
  if (lane.kind === Kind.null || lane.kind === Kind.undefined) return [{ values: [null, undefined] }];
  return [factsOfType(TYPES.get(lane.kind) ?? unsupported())];
}

/** Values that have been made. */
export class Values extends Vector {
  readonly length: number;
  readonly #lane: Lane;
  readonly #memory: Memory;
  #facts: readonly ColumnFacts[] | undefined;

  constructor(lane: Lane, memory: Memory, facts?: readonly ColumnFacts[]) {
    super();
    this.length = lane.length;
    this.#lane = lane;
    this.#memory = memory;
    this.#facts = facts;
  }

  static repeating(value: unknown, length: number, memory: Memory): Values {
    const one = fromValues([value]);
    const facts = [{ values: [value as null] }];
    if (one.kind === Kind.undefined) return new Values(undefinedColumn(length), memory, facts);
    const isInteger = one.kind === Kind.number && one.data instanceof Int32Array;
    const integers = memory.array(Int32Array, length).fill(isInteger ? (value as number) : 0);
    return new Values(isInteger ? one.withRows(length, integers, []) : take(one, integers, memory), memory, facts);
  }

  take(rows: Int32Array): Vector {
    const lane = this.#lane;
    const taken = lane instanceof Column ? take(lane, rows, this.#memory) : Array.from(rows, (row) => lane[row]);
    return new Values(taken, this.#memory);
  }

  lane(): Lane {
    return this.#lane;
  }

  facts(): readonly ColumnFacts[] {
    this.#facts ??= factsOfLane(this.#lane);
    return this.#facts;
  }
}

/** Array literals, or with `names` object literals. */
export class Structs extends Vector {
  readonly length: number;
  readonly items: readonly Vector[];
  readonly names: readonly string[] | undefined;

  constructor(length: number, items: readonly Vector[], names?: readonly string[]) {
    super();
    this.length = length;
    this.items = items;
    this.names = names;
  }

  take(rows: Int32Array): Vector {
    return new Structs(
      rows.length,
      this.items.map((item) => item.take(rows)),
      this.names,
    );
  }

  lane(): Column {
    const columns = this.items.map((item) => columnOf(item.lane(true)));
    return this.names ? objectColumn(this.length, this.names, columns) : tupleColumn(this.length, columns);
  }

  facts(): readonly ColumnFacts[] {
    return OBJECTS;
  }
}

/** Longer arrays are not made by one literal. */
const MAX_SPARSE_LENGTH = 64;

/** Arrays. Row `i` has the items from `starts[i]` up to `ends[i]`. */
export class Lists extends Vector {
  readonly length: number;
  readonly items: Vector;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly #memory: Memory;
  #packed: readonly [offsets: Int32Array, items: Vector] | undefined;

  constructor(items: Vector, starts: Int32Array, ends: Int32Array, memory: Memory) {
    super();
    this.length = starts.length;
    this.items = items;
    this.starts = starts;
    this.ends = ends;
    this.#memory = memory;
  }

  /** Arrays that have all the items between them, one after another. */
  static packing(offsets: Int32Array, items: Vector, memory: Memory): Lists {
    const lists = new Lists(items, offsets.subarray(0, -1), offsets.subarray(1), memory);
    lists.#packed = [offsets, items];
    return lists;
  }

  /** The arguments of `packing` for the same arrays. */
  packed(): readonly [offsets: Int32Array, items: Vector] {
    if (this.#packed) return this.#packed;
    const { starts, ends, length } = this;
    const offsets = this.#memory.array(Int32Array, length + 1);
    const rows = this.#memory.array(Int32Array, this.items.length);
    let count = 0;
    offsets[0] = 0;
    for (let row = 0; row < length; row++) {
      for (let item = starts[row], end = ends[row]; item < end; item++) rows[count++] = item;
      offsets[row + 1] = count;
    }
    this.#packed = [offsets, this.items.take(rows.subarray(0, count))];
    return this.#packed;
  }

  /** Where each array's item is, counted from the end if `index` is negative. One that has none gets -1. */
  placesOf(index: number): Int32Array {
    const { starts, ends, length } = this;
    const places = this.#memory.array(Int32Array, length);
    const from = index < 0 ? ends : starts;
    for (let row = 0; row < length; row++) {
      const place = from[row] + index;
      places[row] = place >= starts[row] && place < ends[row] ? place : -1;
    }
    return places;
  }

  /** The arrays' one length, if they have one and not all of their items need be made. */
  sparseLength(used: Demand): number | undefined {
    const { starts, ends } = this;
    const length = ends[0] - starts[0];
    if (demandOf(used, EACH) || !(length > 0 && length <= MAX_SPARSE_LENGTH)) return undefined;
    for (let row = 1; row < starts.length; row++) if (ends[row] - starts[row] !== length) return undefined;
    return length;
  }

  take(rows: Int32Array): Vector {
    const memory = this.#memory;
    return new Lists(this.items, gathered(this.starts, rows, memory), gathered(this.ends, rows, memory), memory);
  }

  lane(used: Demand): Column {
    const length = this.sparseLength(used);
    if (length === undefined) {
      const [offsets, items] = this.packed();
      return new Column(Kind.list, this.length, offsets, [columnOf(items.lane(true))]);
    }
    const itemAt = (_: unknown, index: number): Column =>
      demandOf(used, String(index))
        ? columnOf(this.items.take(this.placesOf(index)).lane(true))
        : undefinedColumn(this.length);
    return tupleColumn(this.length, Array.from({ length }, itemAt));
  }

  facts(): readonly ColumnFacts[] {
    return OBJECTS;
  }
}
