import {
  Column,
  generate,
  Kind,
  type Lane,
  memoized,
  RowCode,
  recycle,
  sequence,
  take,
  toValues,
  withRoom,
} from "@hibana/records";
import { type Callback, codeKey } from "../callbacks.ts";
import { fieldAt, isPlainObject, structColumn } from "../columns/fields.ts";
import { leavesOf } from "../columns/layouts.ts";
import type { FieldPath } from "../plan/demand.ts";
import type { Shape } from "../plan/moves.ts";

/** Gives the row at which a result was not all numbers, or -1. */
type TotalLoop = (inputs: unknown[], ids: Int32Array, size: number, start: unknown, add: Callback) => number;

const loopsByCallbacks = memoized(() => memoized((source) => generate<TotalLoop>("total-loop", source)));

/**
 * The running results of a pure function that always returns a literal of one shape, such as `{ count, sum }`. While
 * its parts are numbers, each has a typed array, and the JIT need make no object at all.
 */
export class Totals {
  private readonly shape: Shape;
  private readonly paths: readonly FieldPath[];
  private parts: Float64Array[];
  private size = 0;

  constructor(shape: Shape) {
    this.shape = shape;
    this.paths = leavesOf(shape).map(([path]) => path);
    this.parts = this.paths.map(() => new Float64Array(0));
  }

  get bytes(): number {
    return this.parts.length * this.parts[0].byteLength;
  }

  /**
   * Takes in values by their keys' ids. `start` must give the same shape as `add`, and without it the values must have
   * that. Where a result does not fit, it gives up, and gives the results so far and the row that it has not taken in.
   */
  add(
    ids: Int32Array,
    values: Lane,
    keyCount: number,
    start: Callback | undefined,
    add: Callback,
  ): [unknown[], number] | undefined {
    const known = this.size;
    const isSuited = start || known === keyCount || (values instanceof Column && hasShape(values, this.shape));
    this.parts = this.parts.map((part) => withRoom(part, known, keyCount));
    const failed = isSuited ? this.loop(ids, values, start, add) : 0;
    this.size = failed < 0 ? keyCount : ids.subarray(0, failed).reduce((size, id) => Math.max(size, id + 1), known);
    return failed < 0 ? undefined : [toValues(this.take(0, this.size)), failed];
  }

  take(from: number, to: number): Column {
    return take(this.column(), sequence(from, to));
  }

  clear(): void {
    this.parts.forEach(recycle);
    [this.parts, this.size] = [this.paths.map(() => new Float64Array(0)), 0];
  }

  private column(): Column {
    const parts = [...this.parts];
    const build = (part: Shape): Column =>
      part !== "computed"
        ? structColumn(this.size, part.items.map(build), part.names)
        : new Column(Kind.number, this.size, parts.shift() as Float64Array);
    return build(this.shape);
  }

  private loop(ids: Int32Array, values: Lane, start: Callback | undefined, add: Callback): number {
    const code = new RowCode();
    const [held, value] = [code.of(this.column(), [], "id"), code.of(values)];
    const each = (line: (index: number, member: string) => string, separator = " "): string =>
      this.paths
        .map((path, index) => line(index, path.map((name) => `[${JSON.stringify(name)}]`).join("")))
        .join(separator);
    const keep = (call: string): string => `const result = ${call};
      ${each((i, member) => `const number${i} = result${member};`)}
      if (${each((i) => `typeof number${i} !== "number"`, " || ")}) return row;
      ${each((i) => `input${i}[id] = number${i};`)}`;
    // The parts are the first inputs. Known keys have a loop of their own, out of which the JIT can move its checks.
    return loopsByCallbacks(codeKey([start, add]))(`(inputs, ids, size, start, add) => {
      ${code.declarations}
      for (let row = 0, id = 0; ; row++, size++) {
        for (; row < ids.length && (id = ids[row]) < size; row++) { ${keep(`add(${held}, ${value})`)} }
        if (row === ids.length) return -1;
        ${keep(start ? `start(${value})` : value)}
      }
    }`)(code.inputs, ids, this.size, start, add);
  }
}

/** Whether every row has just the arrays and objects of a shape, whatever their leaves hold. */
function hasShape(column: Column, shape: Shape): boolean {
  if (shape === "computed") return true;
  const { values, mayBeNull, mayBeUndefined } = fieldAt(column, []);
  const fits = shape.names
    ? isPlainObject(values) && values.fields === JSON.stringify(shape.names)
    : values.kind === Kind.tuple;
  if (mayBeNull || mayBeUndefined || !fits || values.children.length !== shape.items.length) return false;
  return shape.items.every((item, index) => hasShape(values.children[index], item));
}
