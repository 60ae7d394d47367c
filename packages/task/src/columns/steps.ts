import {
  Arena,
  type Batch,
  Column,
  fromValues,
  generate,
  joined,
  memoized,
  notAPair,
  RowCode,
  recordColumn,
  rows,
  take,
} from "@hibana/records";
import { BoundedMap, cached } from "@hibana/runtime";
import { codeKey } from "../callbacks.ts";
import type { FusedStep } from "../operators/fused.ts";
import { recordSource } from "../operators/fused-source.ts";
import type { FieldPath } from "../plan/demand.ts";
import { signatureOf, structColumn } from "./fields.ts";
import { type Selection, selectAll } from "./kernel.ts";
import type { Resolved } from "./layouts.ts";
import { type ColumnPlan, planFor } from "./plan.ts";

/** Copying the rows that are left, for functions to be called on, pays only if no more than this share is. */
const MAX_KEPT_SHARE = 0.6;
/** After a batch for which it did not pay, this many are left alone. */
const RESTING_BATCHES = 7;
const KEPT_PLANS = 16;

/** Gives the number of rows that it kept, and then each computed part's values. */
type Loop = (
  inputs: unknown[],
  given: unknown[],
  rows: unknown,
  count: number,
  kept: Int32Array,
) => [number, ...unknown[][]];

const loopsByCallbacks = memoized(() =>
  memoized((source) => generate<(refuse: typeof notAPair) => Loop>("calling-loop", source)(notAPair)),
);

/** What became of a batch: the steps' records, or those of its own that the steps must still be run on. */
export interface Outcome {
  readonly isDone: boolean;
  readonly batch: Batch;
}

/**
 * Runs pure steps on columns. Filters narrow a selection of rows, what is only moved stays in its column, and formulas
 * fill typed arrays. Functions are called only for what no formula gives, and for batches in which one might throw.
 */
export class ColumnSteps {
  private readonly steps: readonly FusedStep[];
  private readonly wantsPairs: boolean;
  private readonly memory = new Arena();
  private readonly plans = new BoundedMap<string, ColumnPlan | null>(KEPT_PLANS);
  private resting = 0;

  constructor(steps: readonly FusedStep[], wantsPairs: boolean) {
    this.steps = steps;
    this.wantsPairs = wantsPairs;
  }

  /** The outcome lasts until the next call. */
  apply(batch: Batch): Outcome {
    const untouched = { isDone: false, batch };
    const isColumns = batch.values instanceof Column && (!batch.keys || batch.keys instanceof Column);
    if (!isColumns || this.resting-- > 0) return untouched;
    const root = recordColumn(batch);
    const signature = signatureOf(root);
    const plan = cached(this.plans, signature, () => planFor(root, this.steps, this.wantsPairs) ?? null);
    if (!plan) return untouched;
    this.memory.reset();
    const selection = selectAll(root, this.memory);
    const guarded = <Result>(work: () => Result): Result | undefined => {
      try {
        return work();
      } catch {
        // A formula is computed for every entry of a dictionary, even those that the user's conditions keep from it.
        this.plans.set(signature, null);
        return undefined;
      }
    };
    const isExact = guarded(() => narrow(selection, plan));
    if (isExact === undefined) return untouched;
    if (selection.count === 0) return { isDone: true, batch: rows([]) };
    const { output } = plan;
    const needsCalls = !isExact || (output?.computed.length ?? 0) > 0;
    if (!output || (needsCalls && !this.wantsPairs)) return { isDone: false, batch: this.remaining(batch, selection) };
    const computed = needsCalls ? this.call(batch, selection, output.computed) : [];
    if (selection.count === 0) return { isDone: true, batch: rows([]) };
    const columns = guarded(() => output.kernels.map((kernel) => kernel.column(selection)));
    if (!columns) return untouched;
    const build = (layout: Resolved): Column => {
      if (layout === "computed") return fromValues(computed.shift() as unknown[]);
      if (!("items" in layout)) return columns.shift() as Column;
      return structColumn(selection.count, layout.items.map(build), layout.names);
    };
    return { isDone: true, batch: rows(build(output.layout)) };
  }

  close(): void {
    this.memory.close();
  }

  private remaining(batch: Batch, { root, rows: kept, count }: Selection): Batch {
    if (kept && count <= batch.length * MAX_KEPT_SHARE) return rows(take(root, kept, this.memory));
    this.resting = RESTING_BATCHES;
    return batch;
  }

  /** Runs the steps on the selected rows, which it narrows, and gives some parts of the pairs that they make. */
  private call(batch: Batch, selection: Selection, paths: readonly FieldPath[]): unknown[][] {
    const callbacks = this.steps.map(({ callback }) => callback);
    const kinds = this.steps.map(({ kind }) => kind);
    const code = new RowCode();
    const key = batch.keys && code.of(batch.keys);
    const value = code.of(batch.values);
    const { declarations } = code;
    const parts = paths.map(
      ([side, ...path]) => (side === "0" ? "key" : "value") + path.map((name) => `[${JSON.stringify(name)}]`).join(""),
    );
    const loop = loopsByCallbacks(codeKey(callbacks))(`(notAPair) => (inputs, given, rows, length, kept) => {
      ${declarations}
      ${joined(kinds.length, (i) => `const ${kinds[i]}${i} = given[${i}];`, "\n")}
      ${joined(parts.length, (i) => `const computed${i} = new Array(length);`, "\n")}
      let count = 0;
      for (let i = 0; i < length; i++) {
        const row = ${selection.rows ? "rows[i]" : "i"};
        let record, key, value, result;
        ${recordSource(kinds, { declarations, key, value })}
        ${joined(parts.length, (i) => `computed${i}[count] = ${parts[i]};`, "\n")}
        kept[count++] = row;
      }
      ${joined(parts.length, (i) => `computed${i}.length = count;`, "\n")}
      return [count, ${joined(parts.length, (i) => `computed${i}`)}];
    }`);
    const kept = selection.rows ?? this.memory.array(Int32Array, selection.count);
    const [count, ...computed] = loop(code.inputs, callbacks, selection.rows, selection.count, kept);
    if (count < selection.count) [selection.rows, selection.count] = [kept.subarray(0, count), count];
    return computed;
  }
}

/** Drops the rows that the steps would, as far as the plan can tell. It says whether that is all the way. */
function narrow(selection: Selection, { checks, isExact }: ColumnPlan): boolean {
  for (const { kernel, isHazard } of checks) {
    if (isHazard) {
      if (kernel.passing(selection).length > 0) return false;
      continue;
    }
    const kept = kernel.passing(selection, selection.rows);
    if (kept.length < selection.count) [selection.rows, selection.count] = [kept, kept.length];
    if (kept.length === 0) break;
  }
  return isExact;
}
