import {
  type Batch,
  Column,
  fromValues,
  generate,
  joined,
  Kind,
  memoized,
  notAPair,
  RowCode,
  recordColumn,
  rows,
  take,
  tupleColumn,
} from "@hibana/records";
import { cached } from "@hibana/runtime";
import { codeKey } from "../callbacks.ts";
import type { FieldPath } from "../plan/demand.ts";
import { couldPass, type Filter } from "../plan/filter.ts";
import type { Layout } from "../plan/moves.ts";
import type { FusedStep } from "./fused.ts";
import { recordSource } from "./fused-source.ts";
import { after, columnAt, factsAt, leavesOf, originOf } from "./layouts.ts";

/** Gives the number of rows that it kept, and then each computed part's values. */
type Loop = (inputs: unknown[], length: number, given: unknown[], kept: Int32Array) => [number, ...unknown[][]];

function compile(prologue: string, body: string, parts: readonly string[]): Loop {
  const source = `(notAPair) => (inputs, length, given, kept) => {
    ${prologue}
    ${joined(parts.length, (i) => `const computed${i} = new Array(length);`, "\n")}
    let count = 0;
    for (let row = 0; row < length; row++) {
      ${body}
      ${joined(parts.length, (i) => `computed${i}[count] = ${parts[i]};`, "\n")}
      kept[count++] = row;
    }
    ${joined(parts.length, (i) => `computed${i}.length = count;`, "\n")}
    return [count, ${joined(parts.length, (i) => `computed${i}`)}];
  }`;
  return generate<(refuse: typeof notAPair) => Loop>("column-loop", source)(notAPair);
}

const loops = memoized((key) => compile(...(JSON.parse(key.split("\n", 1)[0]) as Parameters<typeof compile>)));

/** The tests and computed parts of some steps, as code that reads `field0`… and `given0`… */
class Formulas {
  readonly fields: Map<string, FieldPath> = new Map();
  readonly constants: unknown[] = [];
  readonly tests: string[];
  readonly parts: string[];

  constructor(tests: readonly Layout[], parts: readonly Layout[]) {
    this.tests = tests.map((test) => this.code(test));
    this.parts = parts.map((part) => this.code(part));
  }

  private code(layout: Layout): string {
    if (layout === "computed" || "items" in layout) throw new TypeError("A formula has only known operands");
    if ("constant" in layout) return `given${this.constants.push(layout.constant) - 1}`;
    if ("of" in layout) return `(${layout.formula.replace(/\$(\d+)/g, (_, index) => this.code(layout.of[index]))})`;
    const key = JSON.stringify(layout.from);
    cached(this.fields, key, () => layout.from);
    return `field${[...this.fields.keys()].indexOf(key)}`;
  }
}

const isKnown = (layout: Layout | undefined): layout is Layout => typeof layout === "object" && !("items" in layout);

/**
 * Pure steps, run on columns. What they only move stays in its column. If the rest is arithmetic and comparisons, and
 * the columns' types show that nothing can throw, it is computed in place and no function is called.
 */
export class ColumnSteps {
  private readonly steps: readonly FusedStep[];
  private readonly layout: Layout;
  /** When each step might throw, and the layout of what it is given. */
  private readonly hazards: readonly (readonly [Filter, Layout])[];
  private readonly moved: readonly FieldPath[];
  private readonly computed: readonly FieldPath[];
  private readonly formulas: Formulas | undefined;
  private readonly wantsPairs: boolean;
  private latest: { readonly reads: string; readonly loop: Loop } | undefined;
  private kept = new Int32Array(0);

  private constructor(steps: readonly FusedStep[], layouts: readonly Layout[], wantsPairs: boolean) {
    this.steps = steps;
    this.layout = layouts[steps.length];
    this.wantsPairs = wantsPairs;
    this.hazards = steps.map(({ moves }, index) => [moves?.hazards as Filter, layouts[index]]);
    const leaves = leavesOf(this.layout);
    const computed = leaves.filter(([, leaf]) => !originOf(leaf));
    this.moved = leaves.map(([, leaf]) => originOf(leaf)).filter((path) => path !== undefined);
    this.computed = computed.map(([path]) => path);
    const tests = steps.flatMap(({ moves }, index) => (moves?.test ? [after(layouts[index], moves.test)] : []));
    const parts = computed.map(([, leaf]) => leaf);
    this.formulas = tests.every(isKnown) && parts.every(isKnown) ? new Formulas(tests, parts) : undefined;
  }

  static of(steps: readonly FusedStep[], wantsPairs: boolean): ColumnSteps | undefined {
    const layouts: Layout[] = [{ from: [] }];
    for (const { kind, moves } of steps) {
      const next = moves && !kind.startsWith("flat") && after(layouts[layouts.length - 1], moves.layout);
      if (!next) return undefined;
      layouts.push(next);
    }
    const layout = layouts[steps.length];
    if (typeof layout !== "object" || !("items" in layout))
      return wantsPairs && !originOf(layout) ? undefined : new ColumnSteps(steps, layouts, wantsPairs);
    if (!wantsPairs || layout.names || layout.items.length !== 2) return undefined;
    // Two parts of a value that are one object would become two.
    const origins = leavesOf(layout.items[1]).flatMap(([, leaf]) =>
      originOf(leaf) ? [originOf(leaf) as FieldPath] : [],
    );
    const holds = (outer: FieldPath, inner: FieldPath): boolean => outer.every((name, depth) => name === inner[depth]);
    const overlap = origins.some((outer, i) => origins.some((inner, j) => i !== j && holds(outer, inner)));
    return overlap ? undefined : new ColumnSteps(steps, layouts, true);
  }

  /** Nothing if the batch does not have the columns for it. */
  apply(batch: Batch): Batch | undefined {
    if (!(batch.values instanceof Column) || (batch.keys && !(batch.keys instanceof Column))) return undefined;
    const root = recordColumn(batch);
    const moved = this.moved.map((path) => columnAt(root, path));
    if (moved.includes(undefined)) return undefined;
    if (this.kept.length < batch.length) this.kept = new Int32Array(batch.length);
    const outcome = this.byFormulas(root) ?? (this.wantsPairs ? this.byCalls(batch) : undefined);
    if (!outcome) return undefined;
    const [count, ...computed] = outcome;
    if (count === 0) return rows([]);
    if (this.computed[0]?.length === 0) return rows(computed[0]);
    const kept = count < batch.length ? this.kept.subarray(0, count) : undefined;
    const build = (layout: Layout): Column => {
      if (originOf(layout)) return kept ? take(moved.shift() as Column, kept) : (moved.shift() as Column);
      if (layout === "computed" || !("items" in layout)) return fromValues(computed.shift() as unknown[]);
      const { data, children } = tupleColumn(count, layout.items.map(build));
      return new Column(
        layout.names ? Kind.object : Kind.tuple,
        count,
        data,
        children,
        "",
        JSON.stringify(layout.names),
      );
    };
    return rows(build(this.layout));
  }

  private byFormulas(root: Column): ReturnType<Loop> | undefined {
    if (!this.formulas) return undefined;
    if (this.hazards.some(([rows, layout]) => couldPass(rows, (path) => factsAt(root, layout, path)))) return undefined;
    const { fields, constants, tests, parts } = this.formulas;
    if (tests.length + parts.length === 0) return [root.length];
    const columns = Array.from(fields.values(), (path) => columnAt(root, path));
    if (columns.includes(undefined)) return undefined;
    const code = new RowCode();
    const reads = joined(columns.length, (i) => `const field${i} = ${code.of(columns[i] as Column)};`, "\n");
    const loop = this.loopFor(reads, () => {
      const prologue = code.declarations + joined(constants.length, (i) => `const given${i} = given[${i}];`, "\n");
      return JSON.stringify([prologue, reads + tests.map((test) => `if (!${test}) continue;`).join("\n"), parts]);
    });
    return loop(code.inputs, root.length, constants, this.kept);
  }

  private byCalls(batch: Batch): ReturnType<Loop> {
    const callbacks = this.steps.map(({ callback }) => callback);
    const code = new RowCode();
    const key = batch.keys && code.of(batch.keys);
    const value = code.of(batch.values);
    const loop = this.loopFor(`${key} ${value}`, () => {
      const kinds = this.steps.map(({ kind }) => kind);
      const { declarations } = code;
      const prologue = declarations + joined(kinds.length, (i) => `const ${kinds[i]}${i} = given[${i}];`, "\n");
      const body = `let record, key, value, result;\n${recordSource(kinds, { declarations, key, value })}`;
      const parts = this.computed.map(
        ([side, ...path]) =>
          (side === "0" ? "key" : "value") + path.map((name) => `[${JSON.stringify(name)}]`).join(""),
      );
      return `${JSON.stringify([prologue, body, parts])}\n${codeKey(callbacks)}`;
    });
    return loop(code.inputs, batch.length, callbacks, this.kept);
  }

  private loopFor(reads: string, key: () => string): Loop {
    if (this.latest?.reads !== reads) this.latest = { reads, loop: loops(key()) };
    return this.latest.loop;
  }
}
