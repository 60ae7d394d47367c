import type { Memory } from "@hibana/records";
import { CodedColumn, type Column, Kind, sequence, take, toValues } from "@hibana/records";
import { cached } from "@hibana/runtime";
import {
  type ColumnFacts,
  type Condition,
  type Constant,
  couldPass,
  type DescribeColumn,
  type FieldPath,
  type Filter,
} from "@hibana/task";

/** Each entry of a dictionary up to this size is put to the filter. */
const MAX_JUDGED_ENTRIES = 256;
/** Copying the rows that are left pays only if no more than this share is. */
const MAX_KEPT_SHARE = 0.6;
/** After a batch for which it did not pay, this many are left alone. */
const RESTING_BATCHES = 7;

function conditionsIn(filter: Filter): Condition[] {
  return "of" in filter ? filter.of.flatMap(conditionsIn) : filter.is === "ofType" ? [] : [filter];
}

function columnAt(records: Column, path: FieldPath): Column | undefined {
  let column: Column | undefined = records;
  for (const name of path) {
    if (!column || column instanceof CodedColumn || column.kind !== Kind.object) return undefined;
    column = column.children[(JSON.parse(column.fields) as string[]).indexOf(name)];
  }
  return column;
}

// A verdict is 1 for a value that may pass. That of value `i` is at `i + 1`, after that of null. Rows pass at random,
// so these loops have no branch on them.

function judgeRange(data: ArrayLike<number>, below: number, above: number, verdicts: Uint8Array): void {
  for (let i = 1; i < verdicts.length; i++) verdicts[i] = 1 ^ (+(data[i - 1] <= below) | +(data[i - 1] >= above));
}

function keepPassing(rows: Int32Array, count: number, codes: Int32Array | undefined, verdicts: Uint8Array): number {
  let kept = 0;
  for (let i = 0; i < count; i++) {
    const row = rows[i];
    rows[kept] = row;
    kept += verdicts[(codes === undefined ? row : codes[row]) + 1];
  }
  return kept;
}

/** Says which of one field's values could pass the filter, whatever the other fields of the row group hold. */
class Judge {
  readonly path: FieldPath;
  readonly #constants: readonly Constant[];
  readonly #couldPass: (facts: ColumnFacts) => boolean;
  readonly #nullVerdict: number;
  #range: readonly [below: number, above: number] | undefined;
  #shared: readonly [Column, Uint8Array | undefined] | undefined;

  constructor(conditions: readonly Condition[], filter: Filter, describe: DescribeColumn) {
    const own = conditions[0].path;
    const isOwn = (path: FieldPath): boolean => path.length === own.length && path.every((name, i) => name === own[i]);
    this.path = own;
    this.#constants = conditions.flatMap((one) => ("values" in one ? one.values : "value" in one ? [one.value] : []));
    this.#couldPass = (facts) => couldPass(filter, (path) => (isOwn(path) ? facts : describe(path)));
    this.#nullVerdict = Number(this.#couldPass({ values: [null] }));
  }

  verdictsOf(column: Column, memory: Memory): Uint8Array | undefined {
    if (!(column instanceof CodedColumn)) return this.#byRange(column, memory.array(Uint8Array, column.length + 1));
    const { dictionary, isShared } = column;
    if (!isShared) return this.verdictsOf(dictionary, memory);
    if (this.#shared?.[0] !== dictionary) this.#shared = [dictionary, this.#byEntry(dictionary)];
    return this.#shared[1];
  }

  #byEntry(dictionary: Column): Uint8Array | undefined {
    const { length, kind } = dictionary;
    const isSimple = kind === Kind.string || kind === Kind.number || kind === Kind.bigint;
    if (!isSimple || length > MAX_JUDGED_ENTRIES) return this.#byRange(dictionary, new Uint8Array(length + 1));
    const verdicts = toValues(dictionary).map((value) => Number(this.#couldPass({ values: [value as Constant] })));
    return Uint8Array.from([this.#nullVerdict, ...verdicts]);
  }

  #byRange(column: Column, verdicts: Uint8Array): Uint8Array | undefined {
    // JavaScript compares dates by their milliseconds.
    const { kind, data } = column.kind === Kind.preciseDate ? column.children[0] : column;
    if (kind !== Kind.number && kind !== Kind.date) return undefined;
    this.#range ??= this.#failingEnds(kind === Kind.date);
    const [below, above] = this.#range;
    if (Number.isNaN(below) && Number.isNaN(above)) return undefined;
    judgeRange(data as Float64Array, below, above, verdicts);
    verdicts[0] = this.#nullVerdict;
    return verdicts;
  }

  /** Values up to the first, and from the second on, cannot pass. Each is `NaN` if there is no such bound. */
  #failingEnds(isDate: boolean): [below: number, above: number] {
    const numbers = this.#constants
      .map(Number)
      .filter(Number.isFinite)
      .sort((a, b) => a - b);
    const edges = [numbers[0], numbers[numbers.length - 1], ...(numbers.length > 8 ? [] : numbers)].flatMap((edge) => {
      const step = isDate ? 1 : Math.abs(edge) * Number.EPSILON || Number.MIN_VALUE;
      return [edge - step, edge, edge + step].map((near) => (isDate ? new Date(near).getTime() : near));
    });
    const ordered = edges.filter((edge) => !Number.isNaN(edge)).sort((a, b) => a - b);
    const fails = (end: "min" | "max") => (edge: number) =>
      !this.#couldPass({
        type: isDate ? "date" : "number",
        mayBeNull: false,
        mayBeNaN: false,
        [end]: isDate ? new Date(edge) : edge,
      });
    return [ordered.findLast(fails("max")) ?? Number.NaN, ordered.find(fails("min")) ?? Number.NaN];
  }
}

/**
 * Drops rows of a row group that the filter rules out by one field. That spares making their dates and strings, and
 * the mispredicted branches of the user's own filter, which still runs on the rest.
 */
export function sieveOf(filter: Filter, group: DescribeColumn): (records: Column, memory: Memory) => Column {
  const known = new Map<FieldPath, [ColumnFacts | undefined]>();
  const describe: DescribeColumn = (path) => cached(known, path, () => [group(path)])[0];
  const byPath = Map.groupBy(conditionsIn(filter), ({ path }) => JSON.stringify(path));
  const judges = Array.from(byPath.values(), (conditions) => new Judge(conditions, filter, describe));
  let resting = 0;
  return (records, memory) => {
    if (resting-- > 0) return records;
    const rows = sequence(0, records.length, memory.array(Int32Array, records.length));
    let count = records.length;
    for (const judge of judges) {
      const column = columnAt(records, judge.path);
      const verdicts = column && judge.verdictsOf(column, memory);
      if (verdicts)
        count = keepPassing(rows, count, column instanceof CodedColumn ? column.codes : undefined, verdicts);
    }
    if (count <= records.length * MAX_KEPT_SHARE) return take(records, rows.subarray(0, count));
    resting = RESTING_BATCHES;
    return records;
  };
}
