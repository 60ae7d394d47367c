import { classIdFor, isMatch, MATCH } from "../classes.ts";
import { type Constant, constantOf, holderIds, mayBeConstant } from "../constants.ts";
import { bindType, valueTypeOf } from "../types/registry.ts";
import type { ValueType } from "../types/value-type.ts";
import { Column, Kind, NO_DATA, tupleColumn } from "./column.ts";
import { extrasTest, splitExtras } from "./extras.ts";
import {
  fromBigints,
  fromBooleans,
  fromConstant,
  fromDates,
  fromNumbers,
  fromStrings,
  fromSymbols,
} from "./from-primitives.ts";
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
  /** Off inside a constant, whose value is stored whole. */
  private findsConstants = true;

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
    if (typeof first === "symbol") return fromSymbols(values);
    if (typeof first !== "object" || depth > MAX_DEPTH * 2) throw new TypeError("The value cannot be encoded");

    const prototype = Object.getPrototypeOf(first);
    if (!allInherit(values, prototype)) return undefined;
    this.beforeDescending(values.length, depth);
    if (prototype === Array.prototype) return this.instances(values as object[], prototype, depth + 1);
    const hasConstants = this.findsConstants && mayBeConstant(prototype);
    return hasConstants
      ? this.withConstants(values as object[], prototype, depth + 1)
      : this.instances(values as object[], prototype, depth + 1);
  }

  /** Each holder's constants get a column, and its opaque ones another. */
  private withConstants(values: object[], prototype: object | null, depth: number): Column {
    const idOf = holderIds();
    const labels = [""];
    const tags = Int32Array.from(values, (value) => {
      const constant = constantOf(value);
      const id = constant && idOf(constant.holder);
      if (!id) return 0;
      if (!labels.includes(id)) labels.push(id);
      return labels.indexOf(id) * 2 + Number(constant.isOpaque());
    });
    return this.union(values, tags, (group, tag) => {
      if (tag === 0) return this.instances(group as object[], prototype, depth);
      const children = [fromStrings(group.map((value) => (constantOf(value as object) as Constant).path)) as Column];
      this.findsConstants = false;
      if (tag % 2 === 0) children.push(this.instances(group as object[], prototype, depth));
      this.findsConstants = true;
      return new Column(Kind.constant, group.length, NO_DATA, children, labels[tag >> 1]);
    });
  }

  private instances(values: object[], prototype: object | null, depth: number): Column {
    const type = valueTypeOf(prototype);
    if (type) return this.typed(values, type, prototype as object, depth);
    const hasExtras = extrasTest(prototype) as (value: object) => boolean;
    if (!values.some(hasExtras)) return this.usual(values, prototype, depth);
    const tags = Int32Array.from(values, (value) => Number(hasExtras(value)));
    return this.union(values, tags, (group, tag) =>
      tag === 0 ? this.usual(group, prototype, depth) : this.withExtras(group as object[], prototype, depth),
    );
  }

  private typed(values: object[], type: ValueType, prototype: object, depth: number): Column {
    const { classId, home } = bindType(type, prototype);
    const children = this.columns(tupleSplitter(2)(values.map((value) => type.split(value, home))), depth);
    return new Column(Kind.typed, values.length, NO_DATA, children, classId, type.name);
  }

  private withExtras(values: object[], prototype: object | null, depth: number): Column {
    const [usual, extras] = tupleSplitter(2)(values.map(splitExtras)) as [object[], Values[][]];
    if (extras.some((list) => list.some(([name]) => name === undefined)))
      throw new TypeError("A key cannot be encoded");
    const children = [this.usual(usual, prototype, depth), this.entries(Kind.list, extras, depth)];
    return new Column(Kind.withExtras, values.length, NO_DATA, children);
  }

  private usual(values: Values, prototype: object | null, depth: number): Column {
    if (prototype === Array.prototype) return this.arrays(values as Values[], depth);
    if (prototype === Date.prototype) return fromDates(values as Date[]);
    if (prototype === Set.prototype) return this.ragged(Kind.set, values.map(spread), depth);
    if (prototype === Map.prototype) return this.entries(Kind.map, values.map(spread), depth);
    const typedArray = typedArrayNames.get(prototype);
    if (typedArray) return fromTypedArrays(values as Uint8Array[], typedArray);
    return this.objects(values as object[], classIdFor(prototype), depth);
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
        : this.entries(Kind.dictionary, (group as object[]).map(Object.entries), depth, MATCH),
    );
  }

  /** Lists of arrays that were made here, and so need no checks. */
  private entries(kind: Kind, lists: readonly Values[], depth: number, label = ""): Column {
    return this.ragged(kind, lists, depth, label, true);
  }

  private ragged(kind: Kind, lists: readonly Values[], depth: number, label = "", areEntries = false): Column {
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
    const child = areEntries && total > 0 ? this.arrays(items as Values[], depth + 1) : this.column(items, depth);
    return new Column(kind, lists.length, offsets, [child], label);
  }

  private objects(objects: object[], classId: string, depth: number): Column {
    const struct = (group: Values): Column => {
      const fields = JSON.stringify(Object.keys(group[0] as object));
      const children = this.columns(objectSplitter(fields)(group), depth);
      return new Column(Kind.object, group.length, NO_DATA, children, classId, fields);
    };
    const dictionary = (group: Values): Column =>
      this.entries(Kind.dictionary, (group as object[]).map(Object.entries), depth, classId);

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
