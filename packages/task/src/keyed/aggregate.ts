import {
  type Batch,
  batchRows,
  Column,
  copyValue,
  fromValues,
  generate,
  KeyTable,
  Kind,
  keyColumn,
  type Lane,
  laneBytes,
  meanBytes,
  memoized,
  pairs,
  pairsOf,
  RowCode,
  sequence,
  toValues,
  undefinedColumn,
  valuesOf,
} from "@hibana/records";
import { type Callback, codeKey, synchronousResult } from "../callbacks.ts";
import type { Cursor, Operation, Task } from "../contract/operator.ts";
import { consume, expand } from "../cursor.ts";
import type { Choice, Shape } from "../plan/moves.ts";
import { plus } from "../shared/accumulator.ts";
import { Bypass } from "./bypass.ts";
import { CodedKeys } from "./coded-keys.ts";
import { HashSpill, MAX_SPLITS } from "./hash-spill.ts";
import { MapPrinter } from "./map-printer.ts";
import { Picks } from "./picks.ts";
import { Reservation } from "./reservation.ts";
import { Singles } from "./singles.ts";
import { Totals } from "./totals.ts";

export interface Combiner {
  /** Starts a key from its first value. The default is the value itself, or `add(zero, value)`. */
  readonly create?: Callback;
  readonly zero?: readonly [unknown];
  /** Takes in another value, and another running result. */
  readonly add?: Callback;
  readonly merge?: Callback;
}

/** `map` comes before a shuffle and `reduce` after it. `whole` needs no shuffle, as its input is partitioned. */
export type CombinePhase = "map" | "reduce" | "whole";

export type BuiltInCombiner = "keysOnly" | "count";

const BUILT_IN: Record<BuiltInCombiner, Combiner> = {
  keysOnly: {},
  count: { create: () => 1, add: (n) => (n as number) + 1, merge: plus },
};

interface CombineOptions {
  readonly phase: CombinePhase;
  /** Used in place of the user's functions. */
  readonly builtIn: BuiltInCombiner | undefined;
  /** Whether the keys are put in an order of their own after the shuffle, so that the order of arrival is lost. */
  readonly settlesKeys?: boolean;
  /** Whether the functions are pure, so that a map task may leave their calls to the reducer. */
  readonly mayStop?: boolean;
  /** From the planner, if the function only ever returns one of its arguments. */
  readonly picks?: Choice | undefined;
  /** From the planner, if the functions always return a literal of one shape. */
  readonly totals?: Shape | undefined;
}

interface Fold {
  readonly start: Callback | undefined;
  readonly merge: Callback | undefined;
  readonly picks: Choice | undefined;
  readonly totals: Shape | undefined;
  /** Whether its values are running results, which come in columns. */
  readonly isMerging?: boolean;
}

type FoldLoop = (
  inputs: unknown[],
  results: unknown[],
  ids: Int32Array,
  start: Callback,
  merge: Callback,
  from: number,
) => void;

const loopsByCallbacks = memoized(() => memoized((source) => generate<FoldLoop>("combine-loop", source)));

/** Each value is made in the loop, so that the JIT need not make one that the function only takes apart. */
function foldInto(
  results: unknown[],
  ids: Int32Array,
  values: Lane,
  start: Callback,
  merge: Callback,
  from: number,
): void {
  const code = new RowCode();
  const value = code.of(values);
  const loop = loopsByCallbacks(codeKey([start, merge]))(`(inputs, results, ids, start, merge, from) => {
    ${code.declarations}
    for (let row = from, { length } = ids; row < length; row++) {
      const id = ids[row];
      if (id < results.length) results[id] = merge(results[id], ${value});
      else results.push(start(${value}));
    }
  }`);
  if (results.length > CACHED_RESULTS && typeof results[0] === "number") touch(results, ids);
  loop(code.inputs, results, ids, start, merge, from);
}

/** So many numbers stay in the processor's cache. */
const CACHED_RESULTS = 1 << 16;

/** Written so that the loads which only warm the cache are not optimised away. */
const touched = new Int32Array(1);

/** Loads the results in a loop with no branch, where their cache misses overlap. */
function touch(results: readonly unknown[], ids: Int32Array): void {
  const { length } = results;
  let zeros = 0;
  for (let row = 0; row < ids.length; row++) zeros += +(results[ids[row] & ((ids[row] - length) >> 31)] === 0);
  touched[0] = zeros;
}

const keep = (value: unknown): unknown => value;

/** A string cut from a batch keeps the whole batch alive, so results are copied after this much input. */
const MIN_BYTES_BETWEEN_COPIES = 32 << 20;
const SMALL_RESULT_BYTES = 256;
const LARGE_RESULT_BYTES = 4096;

/** One running result for each key. */
class Aggregation {
  private readonly table = new KeyTable();
  private readonly keys = new CodedKeys(this.table);
  private results: unknown[] = [];
  /** Holds the results instead, if it is set. */
  private columns: Picks | Totals | Singles | undefined;
  private bytesSinceCopy = 0;
  private meanResultBytes = 0;
  private bytesSinceMeasuring = 0;

  get size(): number {
    return this.table.size;
  }

  get bytes(): number {
    if (this.columns) return this.table.bytes + this.columns.bytes;
    // Measuring a large result may visit all of it, so until enough has come in, results are taken to keep their input.
    if (this.meanResultBytes < LARGE_RESULT_BYTES || this.bytesSinceMeasuring > this.meanResultBytes) {
      this.meanResultBytes = meanBytes(this.results, 8);
      this.bytesSinceMeasuring = 0;
    }
    return this.table.bytes + this.results.length * this.meanResultBytes + this.bytesSinceMeasuring;
  }

  add(input: Batch, { start, merge, picks, totals, isMerging }: Fold, print?: MapPrinter): void {
    const batch = pairsOf(input);
    if (this.size === 0) this.columns = picks ? new Picks(picks) : totals && new Totals(totals);
    if (this.size === 0 && isMerging && merge && (batch.values as Column).kind !== Kind.number)
      this.columns ??= new Singles(merge);
    const ids = this.keys.intern(keyColumn(batch));
    const numbers = print && batch.values instanceof Column && batch.values.kind === Kind.number && batch.values.data;
    const values = print && merge && !numbers ? valuesOf(batch.values) : batch.values;
    print?.addPairs(ids.length, this.keys.hashes, merge && (numbers || (values as unknown[])));
    if (!merge) return;
    if (this.columns instanceof Picks || this.columns instanceof Singles) {
      const results = this.columns.add(ids, values, merge);
      if (results) [this.results, this.columns] = [results, undefined];
      return;
    }
    let from = 0;
    if (this.columns) {
      const left = this.columns.add(ids, values, this.size, start, merge);
      if (!left) return;
      [[this.results, from], this.columns] = [left, undefined];
    }
    // One object may be the value of several records, and a merge may change it.
    const first = start ?? (batch.values instanceof Column ? keep : (copyValue as Callback));
    foldInto(this.results, ids, values, first, merge, from);
    const sample = synchronousResult("combining by key", this.results[ids[ids.length - 1]]);
    // Listing the fields of a large object for each batch would make the work quadratic.
    const isSmall = this.meanResultBytes < SMALL_RESULT_BYTES && sample?.constructor === Object;
    if (typeof sample === "number" || holdsOnlyNumbers(isSmall ? Object.values(sample as object) : sample)) return;
    const added = laneBytes(batch.values);
    this.bytesSinceMeasuring += added;
    this.bytesSinceCopy += added + laneBytes(batch.keys);
    if (this.bytesSinceCopy > MIN_BYTES_BETWEEN_COPIES && this.bytesSinceCopy > 4 * this.bytes) this.copyResults();
  }

  private copyResults(): void {
    const step = batchRows(meanBytes(this.results, 8));
    for (let from = 0; from < this.results.length; from += step) {
      toValues(fromValues(this.results.slice(from, from + step), "record[1]")).forEach((copy, i) => {
        this.results[from + i] = copy;
      });
    }
    this.bytesSinceCopy = 0;
  }

  /** Leaves it empty. */
  *drain(): Generator<Batch> {
    try {
      const { size, results } = this;
      const step = batchRows(this.bytes / size);
      for (let from = 0; from < size; from += step) {
        const to = Math.min(size, from + step);
        const values =
          this.columns?.take(from, to) ?? (results.length > 0 ? results.slice(from, to) : undefinedColumn(to - from));
        yield pairs(this.table.keys.take(sequence(from, to)), values);
      }
    } finally {
      this.table.clear();
      this.keys.forget();
      this.results = [];
      this.columns?.clear();
      this.meanResultBytes = 0;
    }
  }
}

function holdsOnlyNumbers(value: unknown): boolean {
  return (
    Array.isArray(value) && value.length > 0 && value.length <= 16 && value.every((item) => typeof item === "number")
  );
}

/** Combines the values of each key. */
export function combine({
  task,
  inputs,
  partition,
  options,
  args,
}: Operation<CombineOptions, Combiner | undefined>): Cursor {
  const { create, zero, add, merge } = options.builtIn ? BUILT_IN[options.builtIn] : (args as Combiner);
  const fromZero = zero && add && ((value: unknown) => add(copyValue(zero[0]), copyValue(value)));
  const fromValue = create && ((value: unknown) => create(copyValue(value)));
  const { picks, totals } = options;
  const values: Fold = { start: fromValue ?? fromZero, merge: add, picks, totals };
  const combiners: Fold = { start: undefined, merge, picks, totals, isMerging: true };
  const input = inputs[0].read(partition, { pairs: true });
  if (options.phase === "map") return combinePartly(task, input, values, options.mayStop ? new Bypass() : undefined);
  return combineFully(task, input, options.phase === "whole" ? values : combiners, combiners, 0);
}

/** The reduce side merges whatever is left, so running out of memory only means emitting early. */
function* combinePartly(task: Task, input: Cursor, fold: Fold, bypass: Bypass | undefined): Cursor {
  const memory = new Reservation(task);
  const aggregation = new Aggregation();
  const print = task.prints === "input" ? new MapPrinter() : undefined;
  task.printBeforeCombining = print;
  yield* expand(input, (batch) => {
    if (bypass?.isOpen) return [bypass.pass(batch, fold.start, fold.merge !== undefined, print)];
    aggregation.add(batch, fold, print);
    if (bypass?.opensAfter(batch, aggregation.size)) return aggregation.drain();
    return memory.allows(aggregation.bytes) || aggregation.size === 1 ? [] : aggregation.drain();
  });
  yield* aggregation.drain();
  memory.release();
}

function* combineFully(task: Task, input: Cursor, fold: Fold, combiners: Fold, depth: number): Cursor {
  const memory = new Reservation(task);
  const aggregation = new Aggregation();
  let spill: HashSpill | undefined;
  yield* consume(input, (batch) => {
    aggregation.add(batch, fold);
    if (memory.allows(aggregation.bytes) || aggregation.size === 1 || depth === MAX_SPLITS) return;
    spill ??= new HashSpill(task, depth);
    spill.addAll(aggregation.drain());
  });
  memory.settle(aggregation.bytes);
  if (spill) spill.addAll(aggregation.drain());
  else yield* aggregation.drain();
  memory.release();
  for (const file of spill?.finish() ?? []) yield* combineFully(task, file.drain(), combiners, combiners, depth + 1);
}
