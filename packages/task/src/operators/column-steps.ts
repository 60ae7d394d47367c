import {
  type Batch,
  CodedColumn,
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
import { codeKey } from "../callbacks.ts";
import { namesOf } from "../keyed/prune.ts";
import type { FieldPath } from "../plan/demand.ts";
import type { Layout } from "../plan/moves.ts";
import type { FusedStep } from "./fused.ts";
import { type InputCode, recordSource } from "./fused-source.ts";

function partAt(layout: Layout, path: FieldPath): Layout | undefined {
  if (path.length === 0) return layout;
  if (layout === "computed") return undefined;
  if ("from" in layout) return { from: [...layout.from, ...path] };
  const part = layout.items[layout.names ? layout.names.indexOf(path[0]) : Number(path[0])];
  return part && partAt(part, path.slice(1));
}

/** One step's layout, in terms of what the steps before it were given. */
function after(earlier: Layout, layout: Layout): Layout | undefined {
  if (layout === "computed") return layout;
  if ("from" in layout) return partAt(earlier, layout.from);
  const items = layout.items.map((item) => after(earlier, item));
  return items.includes(undefined) ? undefined : { ...layout, items: items as Layout[] };
}

function leavesOf(layout: Layout, path: FieldPath = []): [path: FieldPath, from: FieldPath | undefined][] {
  if (layout === "computed" || "from" in layout) return [[path, layout === "computed" ? undefined : layout.from]];
  return layout.items.flatMap((item, index) => leavesOf(item, [...path, layout.names?.[index] ?? String(index)]));
}

function columnAt(root: Column, path: FieldPath): Column | undefined {
  let column: Column | undefined = root;
  for (const name of path) {
    if (!column || column instanceof CodedColumn) return undefined;
    // An object with a field "0" cannot be taken apart as an array can.
    const isIndex = /^\d+$/.test(name);
    if (column.kind !== (isIndex ? Kind.tuple : Kind.object) || column.label !== "") return undefined;
    column = column.children[isIndex ? Number(name) : namesOf(column.fields).indexOf(name)];
  }
  return column;
}

type Loop = (inputs: unknown[], length: number, callbacks: unknown[], kept: Int32Array) => [number, ...unknown[][]];

const loops = memoized((key) => {
  const [kinds, input, paths] = JSON.parse(key.slice(0, key.indexOf("\n"))) as [
    FusedStep["kind"][],
    InputCode,
    string[][],
  ];
  const part = ([side, ...path]: string[]): string =>
    (side === "0" ? "key" : "value") + path.map((name) => `[${JSON.stringify(name)}]`).join("");
  const source = `(notAPair) => (inputs, length, callbacks, kept) => {
    ${kinds.map((kind, index) => `const ${kind}${index} = callbacks[${index}];`).join("\n")}
    ${input.declarations}
    ${joined(paths.length, (i) => `const computed${i} = new Array(length);`, "\n")}
    let count = 0;
    for (let row = 0; row < length; row++) {
      let record, key, value, result;
      ${recordSource(kinds, input)}
      ${joined(paths.length, (i) => `computed${i}[count] = ${part(paths[i])};`, "\n")}
      kept[count++] = row;
    }
    ${joined(paths.length, (i) => `computed${i}.length = count;`, "\n")}
    return [count, ${joined(paths.length, (i) => `computed${i}`)}];
  }`;
  return generate<(refuse: typeof notAPair) => Loop>("column-loop", source)(notAPair);
});

/**
 * Pure steps that end in pairs, run on columns. What they only move stays in its column, and no record outlives its
 * turn of the loop, so the JIT need not make it. Steps that do nothing but move are not called at all.
 */
export class ColumnSteps {
  private readonly steps: readonly FusedStep[];
  private readonly layout: Layout;
  private readonly computed: readonly FieldPath[];
  private readonly moved: readonly FieldPath[];
  /** The paths that must be there for the steps not to throw, if that is all that running them could show. */
  private readonly followed: readonly FieldPath[] | undefined;
  private loop: { readonly key: string | undefined; readonly value: string; readonly run: Loop } | undefined;
  private kept = new Int32Array(0);

  private constructor(steps: readonly FusedStep[], layout: Layout, followed: readonly FieldPath[] | undefined) {
    const leaves = leavesOf(layout);
    this.steps = steps;
    this.layout = layout;
    this.computed = leaves.flatMap(([path, from]) => (from ? [] : [path]));
    this.moved = leaves.flatMap(([, from]) => (from ? [from] : []));
    this.followed = this.computed.length === 0 ? followed : undefined;
  }

  static of(steps: readonly FusedStep[]): ColumnSteps | undefined {
    let layout: Layout | undefined = { from: [] };
    let followed: FieldPath[] | undefined = [];
    for (const { kind, moves } of steps) {
      if (!moves || !layout || kind.startsWith("flat")) return undefined;
      const earlier: Layout = layout;
      const parts = moves.followed?.map((path) => partAt(earlier, path));
      if (!parts || parts.includes(undefined) || !/^(map|keyBy)$/.test(kind)) followed = undefined;
      for (const part of parts ?? []) if (typeof part === "object" && "from" in part) followed?.push(part.from);
      layout = after(earlier, moves.layout);
    }
    if (!layout || layout === "computed") return undefined;
    if ("items" in layout && (layout.names || layout.items.length !== 2)) return undefined;
    // Two parts of a value that are one object would become two.
    const origins = "from" in layout ? [] : leavesOf(layout.items[1]).flatMap(([, from]) => (from ? [from] : []));
    const holds = (outer: FieldPath, inner: FieldPath): boolean => outer.every((name, depth) => name === inner[depth]);
    const overlap = origins.some((outer, i) => origins.some((inner, j) => i !== j && holds(outer, inner)));
    return overlap ? undefined : new ColumnSteps(steps, layout, followed);
  }

  /** Nothing if the batch does not have the columns for it. */
  apply(batch: Batch): Batch | undefined {
    if (!(batch.values instanceof Column) || (batch.keys && !(batch.keys instanceof Column))) return undefined;
    const root = recordColumn(batch);
    const moved = this.moved.map((path) => columnAt(root, path));
    if (moved.includes(undefined)) return undefined;
    const needsCalls = !this.followed?.every((path) => columnAt(root, path));
    const [count, ...computed] = needsCalls ? this.run(batch) : [batch.length];
    if (count === 0) return rows([]);
    const kept = count < batch.length ? this.kept.subarray(0, count) : undefined;
    const build = (layout: Layout): Column => {
      if (layout === "computed") return fromValues(computed.shift() as unknown[]);
      if ("from" in layout) return kept ? take(moved.shift() as Column, kept) : (moved.shift() as Column);
      const children = layout.items.map(build);
      if (!layout.names) return tupleColumn(count, children);
      return new Column(
        Kind.object,
        count,
        tupleColumn(count, children).data,
        children,
        "",
        JSON.stringify(layout.names),
      );
    };
    return rows(build(this.layout));
  }

  private run(batch: Batch): ReturnType<Loop> {
    const callbacks = this.steps.map(({ callback }) => callback);
    const code = new RowCode();
    const key = batch.keys && code.of(batch.keys);
    const value = code.of(batch.values);
    if (!this.loop || key !== this.loop.key || value !== this.loop.value) {
      const shape = [
        this.steps.map(({ kind }) => kind),
        { declarations: code.declarations, key, value },
        this.computed,
      ];
      this.loop = { key, value, run: loops(`${JSON.stringify(shape)}\n${codeKey(callbacks)}`) };
    }
    if (this.kept.length < batch.length) this.kept = new Int32Array(batch.length);
    return this.loop.run(code.inputs, batch.length, callbacks, this.kept);
  }
}
