import {
  Arena,
  Column,
  compareValues,
  detachValue,
  Kind,
  recordColumn,
  recordsOf,
  sequence,
  sortKeyOf,
  take,
  toValues,
} from "@hibana/records";
import { type Callback, synchronousResult } from "../callbacks.ts";
import { fieldAt } from "../columns/fields.ts";
import { withNumbers } from "../columns/formulas.ts";
import { FLAG, Kernel, selectAll } from "../columns/kernel.ts";
import { ColumnSteps } from "../columns/steps.ts";
import type { Operation, Waiting } from "../contract/operator.ts";
import { consume } from "../cursor.ts";
import type { Formula, Moves } from "../plan/moves.ts";

export type Ranked = readonly [key: unknown, record: unknown];
type Entry = readonly [key: unknown, record: unknown, order: unknown];

/** Keeps the first `count` records in order of their keys. Earlier records win ties. */
export class Leaders {
  private readonly count: number;
  private readonly direction: number;
  private entries: Entry[] = [];
  private worst: Entry | undefined;

  constructor({ count, ascending }: LeadersOptions) {
    this.count = count;
    this.direction = ascending ? 1 : -1;
  }

  offer(key: unknown, record: unknown): void {
    const order = typeof key === "object" ? sortKeyOf(key) : key;
    if (this.worst && this.direction * compareValues(order, this.worst[2]) >= 0) return;
    // The key function may fill one object again for each record.
    const own = key === record ? key : detachValue(key);
    if (this.entries.push([own, record, own === key ? order : sortKeyOf(own)]) >= this.count * 2)
      this.worst = this.trimmed().at(-1);
  }

  /** A key that any other must beat, once there is one. */
  get bound(): unknown {
    return this.worst?.[2];
  }

  ranked(): Ranked[] {
    return this.trimmed().map(([key, record]) => [key, record]);
  }

  private trimmed(): Entry[] {
    this.entries = this.entries.sort((a, b) => this.direction * compareValues(a[2], b[2])).slice(0, this.count);
    return this.entries;
  }
}

export interface LeadersOptions {
  readonly count: number;
  readonly ascending: boolean;
  /** From the planner, for the key's function as a `map`. */
  readonly moves?: Moves | undefined;
}

const RANKS = new Map<Kind, string>([
  [Kind.number, "number"],
  [Kind.bigint, "number"],
  [Kind.date, "date"],
  [Kind.preciseDate, "date"],
]);

const rankOf = (keys: Column): string | undefined => RANKS.get(fieldAt(keys, []).values.kind);

/** Holds at least for the keys that beat a bound. Nothing unless `<` puts them in the order that a sort does. */
function beating(keys: Column, bound: unknown, ascending: boolean): Formula | undefined {
  const isDate = bound instanceof Date;
  if (rankOf(keys) !== (isDate ? "date" : typeof bound === "bigint" ? "number" : typeof bound)) return undefined;
  const key = { from: [] };
  const limit = { constant: isDate ? bound.getTime() : (bound as number | bigint) };
  const holds = { formula: "! $0", of: [{ formula: ascending ? "$0 > $1" : "$0 < $1", of: [key, limit] }] };
  const mayBeFirst = ascending && fieldAt(keys, []).mayBeNull;
  const test = mayBeFirst ? { formula: "$0 === null || $1", of: [key, holds] } : holds;
  return { formula: FLAG, of: [withNumbers(keys, test)] };
}

export function* leaders(operation: Operation<LeadersOptions, Callback | undefined>): Waiting<Ranked[]> {
  const { inputs, partition, options, args: keyOf } = operation;
  const { count, ascending, moves } = options;
  const best = new Leaders(options);
  const offer = (records: readonly unknown[]): void => {
    for (const record of records) best.offer(keyOf ? synchronousResult("ordering", keyOf(record)) : record, record);
  };
  const onColumns = moves && new ColumnSteps([{ kind: "map", callback: keyOf, moves }], false);
  const memory = new Arena();
  let seen = 0;
  yield* consume(inputs[0].read(partition), (batch) => {
    const mapped = keyOf ? onColumns?.apply(batch) : { isDone: true, batch };
    const keys = mapped?.isDone && !mapped.batch.keys ? mapped.batch.values : undefined;
    if (!(keys instanceof Column) || !rankOf(keys)) return offer(recordsOf(batch));
    // Only the records whose keys could win are made. The bound moves fast at first, so it is renewed often.
    for (let from = 0, to = 0; from < batch.length; seen += to - from, from = to) {
      to = Math.min(batch.length, from + 2 * count + 4 * seen);
      memory.reset();
      const test = beating(keys, best.bound, ascending);
      const all = sequence(from, to, memory.array(Int32Array, to - from));
      const rows = test
        ? new Kernel(keys, test).passing({ ...selectAll(keys, memory), rows: all, count: all.length }, all)
        : all;
      if (rows.length > 0) offer(toValues(take(recordColumn(batch), rows)));
    }
  });
  onColumns?.close();
  memory.close();
  return best.ranked();
}
