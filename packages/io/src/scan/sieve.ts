import { CodedColumn, type Column, toValues } from "@hibana/records";
import { cached } from "@hibana/runtime";
import { type Constant, couldPass, type FieldPath, type Filter } from "@hibana/task";
import type { Slot } from "./grammar.ts";
import { fieldLane, type ScannedRows } from "./lanes.ts";

/** The filter is asked about each of a field's values, so they must be few. */
const MAX_VALUES = 1024;
/** Dropping rows pays only if no more than this share is left. After a batch with more, some are left alone. */
const MAX_KEPT_SHARE = 0.7;
const RESTING_BATCHES = 31;

const A_RECORD = { type: "object", mayBeNull: false } as const;

const pathsIn = (filter: Filter): FieldPath[] => ("of" in filter ? filter.of.flatMap(pathsIn) : [filter.path]);

function slotAt(fields: readonly Slot[] | undefined, [name, ...deeper]: FieldPath): Slot | undefined {
  const slot = fields?.find((each) => each.name === name);
  return deeper.length > 0 ? slotAt(slot?.fields, deeper) : slot;
}

/** Drops the rows that one field of few values rules out, before their other fields are made. */
export class Sieve {
  readonly #filter: Filter;
  readonly #tests: readonly { path: FieldPath; key: string; verdicts: WeakMap<Column, Uint8Array>; resting: number }[];

  constructor(filter: Filter) {
    this.#filter = filter;
    const paths = new Map(pathsIn(filter).map((path) => [JSON.stringify(path), path]));
    this.#tests = Array.from(paths, ([key, path]) => ({ path, key, verdicts: new WeakMap(), resting: 0 }));
  }

  passing(all: ScannedRows, fields: readonly Slot[]): ScannedRows {
    let rows = all;
    for (const test of this.#tests) {
      const slot = test.resting-- <= 0 && rows.length > 0 ? slotAt(fields, test.path) : undefined;
      if (!slot) continue;
      const lane = fieldLane(rows, slot);
      const isFew = lane instanceof CodedColumn && lane.isShared && lane.dictionary.length <= MAX_VALUES;
      const verdicts = isFew && cached(test.verdicts, lane.dictionary, (values) => this.#verdicts(test.key, values));
      const kept = verdicts && keptRows(lane.codes, verdicts, rows.memory.array(Int32Array, rows.length));
      if (kept && kept.length <= rows.length * MAX_KEPT_SHARE) rows = only(rows, kept);
      else test.resting = RESTING_BATCHES;
    }
    return rows;
  }

  /** By code plus one. A row that lacks the field may yet get it from its folder, so it is kept. */
  #verdicts(key: string, values: Column): Uint8Array {
    const could = (value: unknown): boolean =>
      couldPass(this.#filter, (path) => {
        if (path.length === 0) return A_RECORD;
        return JSON.stringify(path) === key ? { values: [value as Constant] } : undefined;
      });
    return Uint8Array.of(1, ...toValues(values).map((value) => Number(could(value))));
  }
}

function keptRows(codes: Int32Array, verdicts: Uint8Array, kept: Int32Array): Int32Array {
  let count = 0;
  for (let row = 0; row < codes.length; row++) {
    kept[count] = row;
    count += verdicts[codes[row] + 1];
  }
  return kept.subarray(0, count);
}

function only(rows: ScannedRows, kept: Int32Array): ScannedRows {
  const { spans, width, memory } = rows;
  const fewer = memory.array(Int32Array, kept.length * width);
  for (let i = 0, to = 0; i < kept.length; i++) {
    for (let from = kept[i] * width, end = from + width; from < end; from++) fewer[to++] = spans[from];
  }
  return { ...rows, spans: fewer, length: kept.length };
}
