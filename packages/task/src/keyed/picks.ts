import {
  Column,
  ColumnStore,
  fromValues,
  generate,
  type Lane,
  memoized,
  RowCode,
  recycle,
  sequence,
  take,
  toValues,
  withRoom,
} from "@hibana/records";
import { orElse } from "@hibana/runtime";
import { type Callback, codeKey } from "../callbacks.ts";
import type { Demand } from "../plan/demand.ts";
import { pruned } from "./prune.ts";

type PickLoop = (inputs: unknown[], ids: Int32Array, places: Int32Array, leaders: Int32Array, pick: Callback) => void;

const loopsByCallback = memoized(() => memoized((source) => generate<PickLoop>("pick-loop", source)));

/** In `leaders`, a key that has no value yet, and one whose value is still the one that was held. */
const [NONE, HELD] = [-2, -1];
const MIN_BYTES_TO_COMPACT = 256 * 1024;

/**
 * The running results of a pure function that returns one of its two arguments, such as the later of two events. They
 * stay in columns, and are objects only for the moment of a call.
 */
export class Picks {
  private readonly fields: Demand;
  private readonly store = new ColumnStore();
  /** For each key, its row of the store. During `add`, the complement of its place among the batch's keys. */
  private rows: Int32Array = new Int32Array(0);
  private size = 0;

  constructor(fields: Demand) {
    this.fields = fields;
  }

  get bytes(): number {
    return this.store.bytes + this.rows.byteLength;
  }

  /** Takes in values by their keys' ids. If one that it picks fits no column, it gives up, and gives all the results. */
  add(ids: Int32Array, given: Lane, pick: Callback): unknown[] | undefined {
    const values = given instanceof Column ? pruned(given, this.fields) : given;
    const known = this.size;
    this.rows = withRoom(this.rows, known, known + ids.length);
    const [places, heldRows, leaders] = [0, 1, 2].map(() => new Int32Array(ids.length));
    const heldCount = this.place(ids, places, heldRows, leaders);
    const code = new RowCode();
    const held = heldCount > 0 ? code.of(this.store.take(heldRows.subarray(0, heldCount)), [], "place") : "undefined";
    const [leader, value] = [code.of(values, [], "leader"), code.of(values)];
    loopsByCallback(codeKey([pick]))(`(inputs, ids, places, leaders, pick) => {
      ${code.declarations}
      for (let row = 0; row < ids.length; row++) {
        const place = places[row], leader = leaders[place];
        if (leader !== ${NONE}) {
          const first = leader === ${HELD} ? ${held} : ${leader};
          if (Object.is(pick(first, ${value}), first)) continue;
        }
        leaders[place] = row;
      }
    }`)(code.inputs, ids, places, leaders, pick);
    const winners = this.settle(ids, places, heldRows, leaders);
    if (values instanceof Column) return this.keep(winners.length === ids.length ? values : take(values, winners));
    const objects = Array.from(winners, (row) => values[row]);
    const column = orElse(() => pruned(fromValues(objects, "record[1]"), this.fields));
    if (column) return this.keep(column);
    const all = toValues(this.store.take(sequence(0, this.store.length))).concat(objects);
    return Array.from(this.rows.subarray(0, this.size), (row) => all[row]);
  }

  take(from: number, to: number): Column {
    return this.store.take(this.rows.subarray(from, to));
  }

  clear(): void {
    this.store.clear();
    recycle(this.rows);
    [this.rows, this.size] = [new Int32Array(0), 0];
  }

  /** Gives each of the batch's keys a place: those that have a value from the start, and new ones from the end. */
  private place(ids: Int32Array, places: Int32Array, heldRows: Int32Array, leaders: Int32Array): number {
    const { rows, size: known } = this;
    let size = known;
    let count = 0;
    for (let row = 0; row < ids.length; row++) {
      const id = ids[row];
      if (id >= known) {
        places[row] = ids.length - 1 - (id - known);
        leaders[places[row]] = NONE;
        if (id === size) size++;
        continue;
      }
      if (rows[id] >= 0) {
        heldRows[count] = rows[id];
        leaders[count] = HELD;
        rows[id] = ~count++;
      }
      places[row] = ~rows[id];
    }
    this.size = size;
    return count;
  }

  /** Points each key at its row again, and gives the rows of the batch that must be added to the store for that. */
  private settle(ids: Int32Array, places: Int32Array, heldRows: Int32Array, leaders: Int32Array): Int32Array {
    const { rows } = this;
    const base = this.store.length;
    let count = 0;
    for (let row = 0; row < ids.length; row++) {
      const place = places[row];
      if (leaders[place] === HELD) rows[ids[row]] = heldRows[place];
      if (leaders[place] !== row) continue;
      rows[ids[row]] = base + count;
      places[count++] = row;
    }
    return places.subarray(0, count);
  }

  private keep(winners: Column): undefined {
    this.store.append(winners);
    if (this.store.length < 3 * this.size || this.store.bytes < MIN_BYTES_TO_COMPACT) return;
    const live = this.take(0, this.size);
    this.store.rewind();
    this.store.append(live);
    sequence(0, this.size, this.rows);
  }
}
