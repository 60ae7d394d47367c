import {
  CodedColumn,
  Column,
  fromValues,
  generate,
  HEAP,
  joined,
  Kind,
  type Lane,
  type Memory,
  memoized,
  numbersOfAscii,
  RowCode,
  take,
} from "@hibana/records";
import { cached } from "@hibana/runtime";
import type { FieldPath } from "../plan/demand.ts";
import type { Formula } from "../plan/moves.ts";
import { codesOf, type Field, fieldAt, UNDEFINED_CODE } from "./fields.ts";
import { isNumber } from "./formulas.ts";
import { pathsIn } from "./layouts.ts";
import { combine, withoutRepeats } from "./repeats.ts";

/** The rows of a batch that are still wanted. */
export interface Selection {
  readonly root: Column;
  /** Lasts as long as the batch. */
  readonly memory: Memory;
  /** Absent while they are all of them. */
  rows: Int32Array | undefined;
  count: number;
  /** What has been made of the batch's columns, by path. */
  readonly codes: Map<string, Int32Array>;
}

export const selectAll = (root: Column, memory: Memory): Selection => ({
  root,
  memory,
  rows: undefined,
  count: root.length,
  codes: new Map(),
});

/** The formula that gives 1 or 0 for a test. */
export const FLAG = "+!!$0";

/** Each loop gives how many rows it kept, or -1 at a value that its array cannot hold. Rows pass at random, so `kept` has no branch. */
const STORES = {
  kept: "out[next] = row; next = (next + +!!value) | 0;",
  flags: "out[i] = value;",
  integers: `if (typeof value !== "number" || (value | 0) !== value || 1 / value === -Infinity) return -1;
    out[i] = value;`,
  floats: `if (typeof value !== "number") return -1; out[i] = value;`,
  anything: "out[first + i] = value;",
};
type Store = keyof typeof STORES;
type Output = Int32Array | Float64Array | unknown[];
type Loop = (inputs: unknown[], given: unknown[], rows: unknown, count: number, out: Output, first: number) => number;

/** A loop over more arrays runs out of registers, and may be several times slower than two loops. */
const MAX_ARRAYS = 5;

const loops = memoized((source) => generate<Loop>("column-loop", source));

/** A field, or with `table` a formula of that field alone. */
interface Operand {
  readonly path: FieldPath;
  readonly asNumber?: boolean;
  readonly table?: Table;
}

/** The one field that a formula reads, if there is only one. */
export function onlyFieldOf(formula: Formula): FieldPath | undefined {
  const paths = pathsIn(formula);
  return new Set(paths.map((path) => JSON.stringify(path))).size === 1 ? paths[0] : undefined;
}

/** The formula, for a batch that is that one field. */
function ofValues(formula: Formula): Formula {
  return "of" in formula ? { ...formula, of: formula.of.map(ofValues) } : "from" in formula ? { from: [] } : formula;
}

function numberCode(code: RowCode, column: Column, memory: Memory): string {
  const { kind, length, data } = column.kind === Kind.preciseDate ? column.children[0] : column;
  if (kind === Kind.number || kind === Kind.date) return code.of(new Column(Kind.number, length, data));
  if (kind === Kind.boolean) return `${code.input(data)}/* flag */[row]`;
  if (kind === Kind.string && column.children[0].data instanceof Uint8Array)
    return code.of(new Column(Kind.number, length, numbersOfAscii(column, memory)));
  if (kind !== Kind.bigint) return `Number(${code.of(column)})`;
  const words = code.input(new Int32Array(data.buffer, data.byteOffset, 2 * length));
  return `(${words}[2 * row + 1] * 4294967296 + (${words}[2 * row] >>> 0))`;
}

/** Computes a formula for a batch's rows, in a loop of its own. Whatever depends on one coded field is looked up. */
export class Kernel {
  private readonly formula: Formula;
  private readonly operands: Operand[] = [];
  private readonly constants: unknown[] = [];
  private readonly expression: string;
  private store: Store;
  private latest: { readonly key: string; readonly loop: Loop } | undefined;

  /** It serves every batch that has the signature of `root`. */
  constructor(root: Column, formula: Formula) {
    this.formula = formula;
    this.store = "formula" in formula && formula.formula === FLAG ? "flags" : "integers";
    this.expression = this.code(root, formula);
  }

  private code(root: Column, formula: Formula): string {
    if ("constant" in formula) return `given${this.constants.push(formula.constant) - 1}`;
    const operand = (found: Operand): string => `field${this.operands.push(found) - 1}`;
    const path = onlyFieldOf(formula);
    const field = path && fieldAt(root, path);
    if (path && field?.isCoded) return operand({ path, table: new Table(field, ofValues(formula)) });
    if ("from" in formula) return operand({ path: formula.from });
    if (path && formula.formula === "Number($0)" && "from" in formula.of[0]) return operand({ path, asNumber: true });
    const operands = formula.of.map((each) => this.code(root, each));
    return `(${formula.formula.replace(/\$(\d+)/g, (_, index) => operands[index])})`;
  }

  /** The selected rows for which the formula is truthy. They may take the place of the selection's own. */
  passing(selection: Selection, into?: Int32Array): Int32Array {
    const rows = into ?? selection.memory.array(Int32Array, selection.count);
    return rows.subarray(0, this.run(selection, "kept", rows, 0));
  }

  /** The value for each selected row, after some that are given. */
  values(selection: Selection, first: readonly unknown[] = []): Lane {
    const { memory, count } = selection;
    const length = first.length + count;
    if (first.some((value) => typeof value !== "number")) this.store = "anything";
    else if (this.store === "integers" && first.some((value) => !Object.is(value, (value as number) | 0)))
      this.store = "floats";
    for (; ; this.store = this.store === "integers" ? "floats" : "anything") {
      const type = this.store === "floats" ? Float64Array : Int32Array;
      const out: Output =
        this.store === "anything" ? new Array(length) : memory.array<Int32Array | Float64Array>(type, length);
      for (const [index, value] of first.entries()) out[index] = value;
      if (this.run(selection, this.store, out, first.length) < 0) continue;
      return Array.isArray(out) ? out : new Column(Kind.number, length, out);
    }
  }

  /** The same as a column, which keeps a dictionary if it can. */
  column(selection: Selection): Column {
    const { formula, operands } = this;
    const { root, rows, count, memory } = selection;
    if ("constant" in formula && typeof formula.constant !== "number")
      return new CodedColumn(this.only(formula.constant), memory.array(Int32Array, count).fill(0));
    const field = this.expression === "field0" ? fieldAt(root, operands[0].path) : undefined;
    if (field && "from" in formula) {
      const { column, values, layers, mayBeNull, mayBeUndefined, isShared } = field;
      const isOwn = layers.length === 0 || layers[0] === column;
      const coded = (): Column => new CodedColumn(values, codesAt(selection, formula.from), mayBeNull, isShared);
      const all = isOwn && !isShared ? column : mayBeUndefined ? isOwn && column : coded();
      if (all) return rows ? take(all, rows, memory) : all;
    }
    if (!field?.isShared) return this.byCombinations(selection) ?? asColumn(this.values(selection));
    return (operands[0].table as Table).columnAt(field, placesOf(codesAt(selection, operands[0].path), selection));
  }

  /** Text that is made of a few coded fields, such as `${a}-${b}`, is made once for each combination of them. */
  private byCombinations(selection: Selection): Column | undefined {
    const { root, rows, count, memory } = selection;
    const fields = this.operands.map(({ path }) => fieldAt(root, path));
    if (fields.length < 2 || !fields.every(({ isShared }) => isShared) || isNumber(root, this.formula))
      return undefined;
    const lengths = fields.map(({ values }) => values.length - UNDEFINED_CODE);
    if (lengths.reduce((product, length) => product * length) > 4 * count) return undefined;
    const parts = this.operands.map(
      ({ path }, i) => [placesOf(codesAt(selection, path), selection), lengths[i]] as const,
    );
    const firsts = combine(parts, memory);
    const examples = rows ? firsts.map((index) => rows[index]) : firsts;
    const values = this.values({ ...selection, memory: HEAP, rows: examples, count: examples.length });
    return new CodedColumn(asColumn(values), parts[0][0]);
  }

  private constantColumn: Column | undefined;

  private only(value: unknown): Column {
    this.constantColumn ??= fromValues([value]);
    return this.constantColumn;
  }

  private run(selection: Selection, store: Store, out: Output, first: number): number {
    const { root, rows, count, memory } = selection;
    const code = new RowCode();
    const arrays = this.operands.reduce((sum, { table }) => sum + (table ? 2 : 1), rows ? 2 : 1);
    const reads = this.operands.map(({ path, asNumber, table }) => {
      const field = fieldAt(root, path);
      if (!table) return asNumber ? numberCode(code, field.values, memory) : code.of(field.values);
      const entries = table.entriesFor(field, memory);
      const codes = codesAt(selection, path);
      if (arrays <= MAX_ARRAYS || !(entries instanceof Column))
        return code.of(entries, [], `(${code.input(codes)}[row] + ${-UNDEFINED_CODE}) | 0`);
      return code.of(take(entries, placesOf(codes, selection), memory), [], "i");
    });
    const key = `${store} ${!rows} ${reads}`;
    if (this.latest?.key !== key) {
      const { constants } = this;
      const loop = loops(`(inputs, given, rows, count, out, first) => {
        ${code.declarations}
        ${joined(constants.length, (i) => `const given${i} = given[${i}]; // ${typeof constants[i]}`, "\n")}
        let next = 0;
        for (let i = 0; i < count; i++) {
          const row = ${rows ? "rows[i]" : "i"};
          const value = ${this.expression.replace(/field(\d+)/g, (_, index) => reads[index])};
          ${STORES[store]}
        }
        return next;
      }`);
      this.latest = { key, loop };
    }
    const rest = first > 0 && !Array.isArray(out) ? out.subarray(first) : out;
    return this.latest.loop(code.inputs, this.constants, rows, count, rest, first);
  }
}

const asColumn = (lane: Lane): Column => (lane instanceof Column ? lane : fromValues(lane));

function codesAt({ root, memory, codes }: Selection, path: FieldPath): Int32Array {
  return cached(codes, JSON.stringify(path), () => codesOf(fieldAt(root, path), memory));
}

/** Each selected row's place in a `Table`. */
function placesOf(codes: Int32Array, { rows, count, memory }: Selection): Int32Array {
  const places = memory.array(Int32Array, count);
  if (rows) for (let i = 0; i < places.length; i++) places[i] = codes[rows[i]] - UNDEFINED_CODE;
  else for (let i = 0; i < places.length; i++) places[i] = codes[i] - UNDEFINED_CODE;
  return places;
}

/** A formula of one field, for each of the field's codes: `undefined`, `null`, and then its dictionary's values. */
class Table {
  private readonly kernel: Kernel;
  /** What it gives for the two missing values, where they occur and it does not throw. */
  private readonly missing: (readonly [unknown] | undefined)[];
  private shared: { readonly dictionary: Column; readonly entries: Lane; coded?: [Column, Int32Array?] } | undefined;

  constructor({ values, mayBeNull, mayBeUndefined }: Field, formula: Formula) {
    this.kernel = new Kernel(values, formula);
    this.missing = [mayBeUndefined ? undefined : false, mayBeNull ? null : false].map((value) => {
      if (value === false) return undefined;
      const column = fromValues([value]);
      try {
        const lane = new Kernel(column, formula).values(selectAll(column, HEAP));
        return [lane instanceof Column ? lane.data[0] : lane[0]];
      } catch {
        // A row that gets this far with that value is a hazard, and is left to the user's function.
        return undefined;
      }
    });
  }

  entriesFor({ values, isShared }: Field, memory: Memory): Lane {
    if (this.shared?.dictionary === values) return this.shared.entries;
    const first = this.missing.map((known) => (known ? known[0] : 0));
    const entries = this.kernel.values(selectAll(values, isShared ? HEAP : memory), first);
    // An entry that no row has should not add a type to the others.
    if (Array.isArray(entries))
      for (const [index, known] of this.missing.entries()) if (!known) entries[index] = entries[2] ?? null;
    if (isShared) this.shared = { dictionary: values, entries };
    return entries;
  }

  /** It may change `places`. Equal entries become one, which keeps a key of several parts to few combinations. */
  columnAt(field: Field, places: Int32Array): Column {
    const entries = this.entriesFor(field, HEAP);
    const shared = this.shared as NonNullable<Table["shared"]>;
    shared.coded ??= withoutRepeats(entries) ?? [asColumn(entries)];
    const [dictionary, moved] = shared.coded;
    if (moved) for (let i = 0; i < places.length; i++) places[i] = moved[places[i]];
    return new CodedColumn(dictionary, places);
  }
}
