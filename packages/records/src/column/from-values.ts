import { classIdFor, isMatch, MATCH } from "../classes.ts";
import { Column, Kind, NO_DATA, tupleColumn } from "./column.ts";
import { fromBigints, fromBooleans, fromConstant, fromNumbers, fromStrings } from "./from-primitives.ts";
import { fitsLiteral, objectSplitter, tupleSplitter } from "./shapes.ts";
import { fromTypedArrays, typedArrayNames } from "./typed-arrays.ts";
import { assertSupported, MAX_DEPTH, UnsupportedValueError } from "./unsupported.ts";

/** Fewer objects than this, or wider ones, do not repay a loop generated for their shape. */
const MIN_ROWS_PER_SHAPE = 8;
const MAX_FIELDS = 256;
const MAX_SHAPES = 32;
/** A tree would get a column for each of its nodes. Past this many, the nodes of a level share theirs. */
const MAX_COLUMNS = 4096;

/** A circular record would unfold without end, so one that gets this deep or this large is checked once. */
const SUSPECT_DEPTH = 24;
const SUSPECT_COUNT = 1 << 21;

type Values = readonly unknown[];

/** Finds the values' shape and stores them as columns. `root` is what errors call a value. */
export function fromValues(values: Values, root = "record"): Column {
  try {
    return new ColumnEncoder(values, root).column(values, 0);
  } catch (error) {
    if (!(error instanceof UnsupportedValueError)) assertSupported(values, root);
    throw error;
  }
}

class ColumnEncoder {
  private readonly roots: Values;
  private readonly root: string;
  private checked = false;
  private nestedCount = 0;
  private columnCount = 0;

  constructor(roots: Values, root: string) {
    this.roots = roots;
    this.root = root;
  }

  column(values: Values, depth: number): Column {
    return this.uniform(values, depth) ?? this.union(values, groupByType(values), (group) => this.column(group, depth));
  }

  private uniform(values: Values, depth: number): Column | undefined {
    const first = values[0];
    if (first === undefined || first === null) return fromConstant(values, first);
    if (typeof first === "number") return fromNumbers(values);
    if (typeof first === "string") return fromStrings(values);
    if (typeof first === "boolean") return fromBooleans(values);
    if (typeof first === "bigint") return fromBigints(values);
    if (typeof first !== "object" || depth > MAX_DEPTH * 2) throw new TypeError("The value cannot be encoded");

    const prototype = Object.getPrototypeOf(first);
    if (!allInherit(values, prototype)) return undefined;
    this.beforeDescending(values.length, depth);
    if (prototype === Array.prototype) return this.arrays(values as Values[], depth + 1);
    if (prototype === Date.prototype) return fromDates(values as Date[]);
    if (prototype === Set.prototype) return this.ragged(Kind.set, values.map(spread), depth + 1);
    if (prototype === Map.prototype) return this.ragged(Kind.map, values.map(spread), depth + 1);
    const typedArray = typedArrayNames.get(prototype);
    if (typedArray) return fromTypedArrays(values as Uint8Array[], typedArray);
    return this.objects(values as object[], classIdFor(prototype), depth + 1);
  }

  private beforeDescending(count: number, depth: number): void {
    if (depth > 2) this.nestedCount += count;
    if (this.checked || (depth < SUSPECT_DEPTH && this.nestedCount < SUSPECT_COUNT)) return;
    assertSupported(this.roots, this.root);
    this.checked = true;
  }

  private arrays(arrays: Values[], depth: number): Column {
    if (hasMatch(arrays)) return this.matches(arrays, depth);
    const first = arrays[0];
    const arity = first.length;
    let isTuple =
      arity > 0 && fitsLiteral(arity) && (arity <= 3 || first.some((item) => typeof item !== typeof first[0]));
    for (let row = 1; isTuple && row < arrays.length; row++) isTuple = arrays[row].length === arity;
    if (!isTuple || this.columnCount > MAX_COLUMNS) return this.ragged(Kind.list, arrays, depth);
    return tupleColumn(arrays.length, this.columns(tupleSplitter(arity)(arrays), depth));
  }

  private matches(arrays: Values[], depth: number): Column {
    const tags = Int32Array.from(arrays, (array) => Number(isMatch(array)));
    return this.union(arrays, tags, (group, tag) =>
      tag === 0
        ? this.arrays(group as Values[], depth)
        : this.ragged(Kind.dictionary, (group as object[]).map(Object.entries), depth, MATCH),
    );
  }

  private ragged(kind: Kind, lists: readonly Values[], depth: number, label = ""): Column {
    const offsets = new Int32Array(lists.length + 1);
    let total = 0;
    for (let row = 0; row < lists.length; row++) {
      total += lists[row].length;
      offsets[row + 1] = total;
    }
    if (typeof lists.find((list) => list.length > 0)?.[0] === "object") this.beforeDescending(total, depth);
    const items = new Array<unknown>(total);
    for (let row = 0, at = 0; row < lists.length; row++) {
      const list = lists[row];
      for (let i = 0; i < list.length; i++) items[at++] = list[i];
    }
    return new Column(kind, lists.length, offsets, [this.column(items, depth)], label);
  }

  private objects(objects: object[], classId: string, depth: number): Column {
    const struct = (group: Values): Column => {
      const fields = JSON.stringify(Object.keys(group[0] as object));
      const children = this.columns(objectSplitter(fields)(group), depth);
      return new Column(Kind.object, group.length, NO_DATA, children, classId, fields);
    };
    const dictionary = (group: Values): Column =>
      this.ragged(Kind.dictionary, (group as object[]).map(Object.entries), depth, classId);

    if (objects.length < MIN_ROWS_PER_SHAPE || this.columnCount > MAX_COLUMNS) return dictionary(objects);
    const groups = groupByFields(objects);
    if (groups === undefined) return struct(objects);
    return this.union(objects, groups, (group, tag) => (tag === 0 ? dictionary(group) : struct(group)));
  }

  private columns(lanes: readonly Values[], depth: number): Column[] {
    this.columnCount += lanes.length;
    return lanes.map((lane) => this.column(lane, depth));
  }

  private union(values: Values, tags: Int32Array, encode: (group: Values, tag: number) => Column): Column {
    const groups: unknown[][] = [];
    const childOfTag: number[] = [];
    const indexes = new Int32Array(values.length * 2);
    for (let row = 0; row < values.length; row++) {
      childOfTag[tags[row]] ??= groups.push([]) - 1;
      const child = childOfTag[tags[row]];
      indexes[row * 2] = child;
      indexes[row * 2 + 1] = groups[child].push(values[row]) - 1;
    }
    const children = groups.map((group, child) => encode(group, childOfTag.indexOf(child)));
    return children.length === 1 ? children[0] : new Column(Kind.union, values.length, indexes, children);
  }
}

function hasMatch(arrays: readonly Values[]): boolean {
  for (let row = 0; row < arrays.length; row++) if (isMatch(arrays[row])) return true;
  return false;
}

function spread(collection: unknown): Values {
  return Array.from(collection as Iterable<unknown>);
}

function allInherit(values: Values, prototype: object | null): boolean {
  for (let row = 1; row < values.length; row++) {
    const value = values[row];
    if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== prototype) return false;
  }
  return true;
}

function groupByType(values: Values): Int32Array {
  const types: unknown[] = [];
  const tags = new Int32Array(values.length);
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    const type = value === null ? "null" : typeof value === "object" ? Object.getPrototypeOf(value) : typeof value;
    const tag = types.indexOf(type);
    tags[row] = tag < 0 ? types.push(type) - 1 : tag;
  }
  return tags;
}

function hasFields(value: object, names: readonly string[]): boolean {
  let count = 0;
  for (const name in value) if (name !== names[count++]) return false;
  return count === names.length;
}

/** Tags each object with its shape, or with 0 if that shape is rare. Gives `undefined` when all have one shape. */
function groupByFields(objects: readonly object[]): Int32Array | undefined {
  const shapes = [Object.keys(objects[0])];
  if (shapes[0].length <= MAX_FIELDS && objects.every((value) => hasFields(value, shapes[0]))) return undefined;
  const counts = new Int32Array(MAX_SHAPES + 1);
  const tags = new Int32Array(objects.length);
  for (let row = 0; row < objects.length; row++) {
    const names = Object.keys(objects[row]);
    if (names.length > MAX_FIELDS) continue;
    let tag =
      1 + shapes.findIndex((shape) => shape.length === names.length && shape.every((name, i) => name === names[i]));
    if (tag === 0 && shapes.length < MAX_SHAPES) tag = shapes.push(names);
    tags[row] = tag;
    counts[tag]++;
  }
  return tags.map((tag) => (counts[tag] < MIN_ROWS_PER_SHAPE ? 0 : tag));
}

function fromDates(dates: readonly Date[]): Column {
  const times = new Float64Array(dates.length);
  for (let row = 0; row < dates.length; row++) times[row] = dates[row].getTime();
  return new Column(Kind.date, dates.length, times);
}
