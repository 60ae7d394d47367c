import {
  Arena,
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
import { Contest } from "../columns/contest.ts";
import type { Choice } from "../plan/moves.ts";
import { pruned } from "./prune.ts";

type PickLoop = (inputs: unknown[], ids: Int32Array, places: Int32Array, leaders: Int32Array, pick: Callback) => void;

const loopsByCallback = memoized(() => memoized((source) => generate<PickLoop>("pick-loop", source)));

/** In `leaders`, a key that has no value yet, and one whose value is still the one that was held. */
const [NONE, HELD] = [-2, -1];
const MIN_BYTES_TO_COMPACT = 256 * 1024;

/**
 * The running results of a pure function that returns one of its two arguments, such as the later of two events. They
 * stay in columns, and are objects at most for the moment of a call.
 */
export class Picks {
  private readonly choice: Choice;
  private readonly contest: Contest;
  private memory = new Arena();
  private readonly store = new ColumnStore();
  /** For each key, its row of the store. During `add`, the complement of its place among the batch's keys. */
  private rows: Int32Array = new Int32Array(0);
  private size = 0;

  constructor(choice: Choice) {
    this.choice = choice;
    this.contest = new Contest(choice);
  }

  get bytes(): number {
    return this.store.bytes + this.rows.byteLength;
  }

  /** Takes in values by their keys' ids. If one that it picks fits no column, it gives up, and gives all the results. */
  add(ids: Int32Array, given: Lane, pick: Callback): unknown[] | undefined {
    const { memory } = this;
    const { fields, reads } = this.choice;
    const values = given instanceof Column ? pruned(given, fields) : given;
    const known = this.size;
    this.rows = withRoom(this.rows, known, known + ids.length);
    memory.reset();
    const [places, heldRows, leaders] = [0, 1, 2].map(() => memory.array(Int32Array, ids.length));
    const heldCount = this.place(ids, places, heldRows, leaders);
    const code = new RowCode();
    const rivals = values instanceof Column ? pruned(values, reads) : values;
    const staysAhead = (first: Lane, row: string): string =>
      (first instanceof Column &&
        rivals instanceof Column &&
        this.contest.firstWins(code, [first, rivals], [row, "row"], memory)) ||
      `Object.is(first = ${code.of(first, [], row)}, pick(first, ${code.of(rivals)}))`;
    const held = heldCount > 0 && take(pruned(this.store.column, reads), heldRows.subarray(0, heldCount), memory);
    const stays = `leader === ${HELD} ? ${held && staysAhead(held, "place")} : ${staysAhead(rivals, "leader")}`;
    loopsByCallback(codeKey([pick]))(`(inputs, ids, places, leaders, pick) => {
      ${code.declarations}
      for (let row = 0; row < ids.length; row++) {
        const place = places[row], leader = leaders[place];
        let first;
        if (leader === ${NONE} || !(${stays})) leaders[place] = row;
      }
    }`)(code.inputs, ids, places, leaders, pick);
    const winners = this.settle(ids, places, heldRows, leaders);
    if (values instanceof Column)
      return this.keep(winners.length === ids.length ? values : take(values, winners, memory));
    const objects = Array.from(winners, (row) => values[row]);
    const column = orElse(() => pruned(fromValues(objects, "record[1]"), fields));
    if (column) return this.keep(column);
    const all = toValues(this.store.take(sequence(0, this.store.length))).concat(objects);
    return Array.from(this.rows.subarray(0, this.size), (row) => all[row]);
  }

  take(from: number, to: number): Column {
    return this.store.take(this.rows.subarray(from, to));
  }

  clear(): void {
    this.store.clear();
    this.memory.close();
    recycle(this.rows);
    [this.rows, this.size, this.memory] = [new Int32Array(0), 0, new Arena()];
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
