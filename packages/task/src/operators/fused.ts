import { mayRefill, onlyBorrows } from "@hibana/closure";
import {
  type Batch,
  batchBytes,
  copyValue,
  detachValue,
  generate,
  memoized,
  notAPair,
  pairs,
  RowCode,
  rows,
} from "@hibana/records";
import { addedBytes, FIRST_BATCH_ROWS, MAX_BATCH_BYTES, nextBatchRows, PendingRecords } from "../batch-size.ts";
import { asIterable, type Callback, codeKey, refusePromise } from "../callbacks.ts";
import { ColumnSteps } from "../columns/steps.ts";
import type { Cursor, Wants } from "../contract/operator.ts";
import type { Moves } from "../plan/moves.ts";
import { fusedSource, type InputCode, type Refills, type StepKind } from "./fused-source.ts";

export interface FusedStep {
  readonly kind: StepKind;
  readonly callback: Callback | undefined;
  readonly moves?: Moves | undefined;
}

interface LoopState {
  inputs: readonly unknown[];
  items0: { readonly length: number };
  next0: number;
  /** Roughly how much the output holds. */
  bytes: number;
  [rest: `rest${number}`]: Iterator<unknown> | undefined;
}

interface FusedLoop {
  readonly givesPairs: boolean;
  /** Allocated by the loop's own code, so that the engine learns what each array will hold. */
  newKeys(length: number): unknown[];
  newValues(length: number): unknown[];
  start(): LoopState;
  /** Returns the new count, once that is `capacity`, the output is too large, or the input is used up. */
  run(
    state: LoopState,
    callbacks: unknown[],
    keys: unknown[],
    values: unknown[],
    count: number,
    capacity: number,
  ): number;
}

/** The next few items of a lazy flatMap result. */
function pull(state: LoopState, rest: `rest${number}`, limit: number): unknown[] {
  const iterator = state[rest] as Iterator<unknown>;
  const items = new PendingRecords(limit);
  let next = iterator.next();
  while (!next.done && items.add(next.value)) next = iterator.next();
  if (next.done) state[rest] = undefined;
  return items.records;
}

const none: readonly unknown[] = [];
const helpers = { notAPair, refusePromise, asIterable, copyValue, detachValue, addedBytes, pull, none };

const loops = memoized((key) => {
  const shape = JSON.parse(key.slice(0, key.indexOf("\n"))) as Parameters<typeof fusedSource>;
  return generate<(shared: typeof helpers) => FusedLoop>("fused-loop", fusedSource(...shape))(helpers);
});

/** Other steps pass their record on, whatever their function does with it. */
function isBorrowed({ kind, callback }: FusedStep, path: readonly string[]): boolean {
  if (callback === undefined) return false;
  if (kind === "mapValues") return path[0] === "1" && onlyBorrows(callback, ["0", ...path.slice(1)]);
  return (kind === "map" || kind === "flatMap") && onlyBorrows(callback, ["0", ...path]);
}

function refillsOf({ callback }: FusedStep): Refills {
  return { results: !!callback && mayRefill(callback, "results"), items: !!callback && mayRefill(callback, "items") };
}

/** Runs a chain of per-record operators as one generated loop. */
export function* fused(input: Cursor, steps: readonly FusedStep[], wants: Wants): Cursor {
  const kinds = steps.map((step) => step.kind);
  const callbacks = steps.map((step) => step.callback);
  const refills = steps.map(refillsOf);
  const onColumns = steps[0].moves && new ColumnSteps(steps, wants.pairs === true);
  const output = new OutputBuffer(wants.limit ?? Infinity);
  let loop: FusedLoop | undefined;
  let state: LoopState | undefined;
  let reads: InputCode | undefined;
  try {
    for (const step of input) {
      const outcome = step instanceof Promise ? undefined : onColumns?.apply(step);
      const batch = outcome?.batch ?? step;
      if (outcome?.isDone || batch instanceof Promise) {
        yield* output.flush();
        yield batch;
        continue;
      }
      const code = new RowCode((path) => isBorrowed(steps[0], path));
      const key = batch.keys && code.of(batch.keys, ["0"]);
      const value = code.of(batch.values, batch.keys ? ["1"] : []);
      if (!loop || !state || key !== reads?.key || value !== reads?.value) {
        yield* output.flush();
        reads = { declarations: code.declarations, key, value };
        loop = loops(`${JSON.stringify([kinds, reads, wants.pairs === true, refills])}\n${codeKey(callbacks)}`);
        state = loop.start();
        output.isPairs = loop.givesPairs;
      }
      state.inputs = code.inputs;
      state.items0 = batch.values;
      state.next0 = 0;
      while (output.fill(loop, state, callbacks)) yield* output.flush();
      if (output.isStale()) yield* output.flush();
    }
    yield* output.flush();
  } finally {
    onColumns?.close();
    for (let level = 1; level <= steps.length; level++) state?.[`rest${level}`]?.return?.();
  }
}

/** Strings cut from an input batch keep all of it alive, so a selective filter does not gather from too many. */
const MAX_INPUTS_PER_OUTPUT = 16;

class OutputBuffer {
  isPairs = false;
  private keys: unknown[] = none as unknown[];
  private values: unknown[] = none as unknown[];
  private count = 0;
  private inputs = 0;
  private capacity: number;
  private wanted: number;

  constructor(limit: number) {
    this.wanted = limit;
    this.capacity = Math.min(FIRST_BATCH_ROWS, limit);
  }

  /** Says whether it is now full. */
  fill(loop: FusedLoop, state: LoopState, callbacks: unknown[]): boolean {
    if (this.count === 0) {
      state.bytes = 0;
      this.values = loop.newValues(this.capacity);
      if (this.isPairs) this.keys = loop.newKeys(this.capacity);
    }
    this.count = loop.run(state, callbacks, this.keys, this.values, this.count, this.capacity);
    return this.count === this.capacity || state.bytes > MAX_BATCH_BYTES;
  }

  isStale(): boolean {
    return ++this.inputs >= MAX_INPUTS_PER_OUTPUT;
  }

  flush(): Batch[] {
    const { count, keys, values } = this;
    this.inputs = 0;
    if (count === 0) return [];
    values.length = count;
    if (this.isPairs) keys.length = count;
    const batch = this.isPairs ? pairs(keys, values) : rows(values);
    this.wanted -= count;
    this.capacity = Math.max(1, Math.min(nextBatchRows(this.capacity, batchBytes(batch) / count), this.wanted));
    this.count = 0;
    return [batch];
  }
}
