import { cached } from "@hibana/runtime";
import { generate, joined, memoized, quotedKey } from "../generate.ts";
import { CodedColumn } from "./coded.ts";
import { Column, Kind } from "./column.ts";
import { fitsLiteral } from "./shapes.ts";
import { toValues } from "./to-values.ts";

/** Fewer rows than this say little about whether the lists always have one length. */
const MIN_VECTOR_ROWS = 16;

const vectorLiteral = memoized((key) => {
  const [input, arity, reused] = key.split("\n");
  const item = (i: number): string => `${input}[row * ${arity} + ${i}]`;
  if (reused === undefined) return `[${joined(Number(arity), item)}]`;
  return `(${joined(Number(arity), (i) => `${reused}[${i}] = ${item(i)}`)}, ${reused})`;
});

const propertyNames = memoized((fields) =>
  (JSON.parse(fields) as string[]).map((name) => ({ name, quoted: quotedKey(name) })),
);

type BuildRows = (inputs: unknown[], length: number) => unknown[];
const rowBuilders = memoized((source) => generate<BuildRows>("build-rows", source));

const declarationsOf = memoized((counts) => {
  const [inputs, variables] = counts.split(" ").map(Number);
  const constants = joined(inputs, (i) => `const input${i} = inputs[${i}];`, "\n");
  return constants + joined(variables, (i) => `\nlet at${i} = 0;`, "");
});

const SIMPLE_KINDS: ReadonlySet<Kind> = new Set([
  Kind.number,
  Kind.bigint,
  Kind.boolean,
  Kind.date,
  Kind.string,
  Kind.null,
]);

/** Whether rows with one code share no object, since each is made by its own expression. */
function isMadeInPlace(column: Column): boolean {
  if (column instanceof CodedColumn) return isMadeInPlace(column.dictionary);
  if (column.kind !== Kind.object || column.label !== "") return SIMPLE_KINDS.has(column.kind);
  return column.children.every(isMadeInPlace);
}

const entries = new WeakMap<Column, unknown[]>();

/** A dictionary's strings or bigints are made once, for all of its batches. */
function entriesOf(dictionary: Column): unknown[] {
  return cached(entries, dictionary, toValues);
}

/** The length of every row, if the column holds short lists of numbers that are all equally long. */
export function vectorLength({ kind, length, indexes, children }: Column): number | undefined {
  if (kind !== Kind.list || children[0].kind !== Kind.number || length < MIN_VECTOR_ROWS) return undefined;
  const arity = indexes[1];
  for (let row = 2; row <= length; row++) if (indexes[row] !== row * arity) return undefined;
  return arity > 0 && fitsLiteral(arity) ? arity : undefined;
}

/**
 * Writes expressions that make the value at index `row` straight from its columns. Put in the loop that uses the value,
 * they let the JIT skip allocating whatever the user's function only takes apart.
 */
export class RowCode {
  /** What the expressions read, as `input0`, `input1` and so on. */
  readonly inputs: ArrayLike<unknown>[] = [];

  private variables = 0;
  private reusedCount = 0;
  private readonly isBorrowed: (path: readonly string[]) => boolean;

  /** A list of numbers at a path that its user only borrows is not allocated for each row: one array is filled again. */
  constructor(isBorrowed: RowCode["isBorrowed"] = () => false) {
    this.isBorrowed = isBorrowed;
  }

  /** Declares those names, given `inputs`. */
  get declarations(): string {
    return declarationsOf(`${this.inputs.length} ${this.variables}`);
  }

  of(lane: readonly unknown[] | Column, path: readonly string[] = [], row = "row"): string {
    if (!(lane instanceof Column)) return `${this.input(lane)}[${row}]`;
    if (lane instanceof CodedColumn) return this.coded(lane, path, row);
    if (lane.kind === Kind.number) return `${this.numbers(lane)}[${row}]`;
    if (lane.kind === Kind.bigint) return `${this.input(lane.data)}/* bigint */[${row}]`;
    if (lane.kind === Kind.boolean) return `(${this.input(lane.data)}[${row}] === 1)`;
    if (lane.kind === Kind.date) return `new Date(${this.input(lane.data)}[${row}])`;
    if (lane.kind === Kind.tuple) return this.tuple(lane.children, path, row);
    if (lane.kind === Kind.object && lane.label === "") {
      const names = propertyNames(lane.fields);
      return `{ ${lane.children.map((child, i) => `${names[i].quoted}: ${this.of(child, [...path, names[i].name], row)}`).join(", ")} }`;
    }
    const arity = vectorLength(lane);
    if (arity === undefined) return this.of(toValues(lane), path, row);
    const [items] = lane.children;
    const reused = this.isBorrowed(path) ? [this.input(Array.from(items.data.subarray(0, arity) as Float64Array))] : [];
    this.reusedCount += reused.length;
    return vectorLiteral([this.numbers(items), arity, ...reused].join("\n"));
  }

  /** Evaluates an expression for each row. */
  build(expression: string, length: number): unknown[] {
    return rowBuilders(`(inputs, length) => {
      ${this.declarations}
      const values = new Array(length);
      for (let row = 0; row < length; row++) values[row] = ${expression};
      return values;
    }`)(this.inputs, length);
  }

  /** A function that loops over a list is seldom inlined, so the array around that list is filled again too. */
  private tuple(children: readonly Column[], path: readonly string[], row: string): string {
    const before = this.reusedCount;
    const items = children.map((child, i) => this.of(child, [...path, String(i)], row));
    if (this.reusedCount === before || !this.isBorrowed(path)) return `[${items.join(", ")}]`;
    const reused = this.input(items.map(() => undefined));
    return `(${items.map((item, i) => `${reused}[${i}] = ${item}`).join(", ")}, ${reused})`;
  }

  private coded(lane: CodedColumn, path: readonly string[], row: string): string {
    const { dictionary, codes, isNullable } = lane;
    if (!isMadeInPlace(dictionary)) return this.of(lane.expanded, path, row);
    const values =
      dictionary.kind === Kind.string || dictionary.kind === Kind.bigint ? entriesOf(dictionary) : dictionary;
    const code = `${this.input(codes)}[${row}]`;
    if (!isNullable && (values !== dictionary || dictionary.children.length === 0)) return this.of(values, path, code);
    const at = `at${this.variables++}`;
    const value = this.of(values, path, at);
    return isNullable ? `((${at} = ${code}) < 0 ? null : ${value})` : `(${at} = ${code}, ${value})`;
  }

  /** The name under which the expressions have an array. */
  input(values: ArrayLike<unknown>): string {
    return `input${this.inputs.push(values) - 1}`;
  }

  /** The comment gives integers and floats loops of their own. */
  private numbers({ data }: Column): string {
    return `${this.input(data)}/* ${data.BYTES_PER_ELEMENT}-byte */`;
  }
}
