import type { Column } from "@hibana/records";
import type { FusedStep } from "../operators/fused.ts";
import type { FieldPath } from "../plan/demand.ts";
import type { Formula } from "../plan/moves.ts";
import { fieldAt } from "./fields.ts";
import { conjunctsOf, objectsIn, whenPasses, withNumbers } from "./formulas.ts";
import { FLAG, Kernel, onlyFieldOf } from "./kernel.ts";
import { after, isFormula, leavesOf, type Resolved } from "./layouts.ts";

/** How some steps work on batches of one signature. */
export interface ColumnPlan {
  /** In order, the tests that rows must pass, and the hazards that none may have if the rest is to be trusted. */
  readonly checks: readonly { readonly kernel: Kernel; readonly isHazard: boolean }[];
  /** Whether the checks leave just the rows that the steps would. */
  readonly isExact: boolean;
  /** Absent if the steps' records must be made. */
  readonly output: Output | undefined;
}

interface Output {
  readonly layout: Resolved;
  /** For the layout's formulas, in order. */
  readonly kernels: readonly Kernel[];
  /** The paths of its other leaves. */
  readonly computed: readonly FieldPath[];
}

/** Neighbouring tests of one coded field become one, which its dictionary answers at once. */
function joinedByField(root: Column, tests: readonly Formula[]): Formula[] {
  const joined: Formula[] = [];
  for (const test of tests) {
    const both = { formula: "$0 && $1", of: [joined.at(-1) as Formula, test] };
    const path = joined.length > 0 && onlyFieldOf(both);
    if (path && fieldAt(root, path).isCoded) joined[joined.length - 1] = both;
    else joined.push(test);
  }
  return joined;
}

function outputOf(root: Column, layout: Resolved, wantsPairs: boolean): Output | undefined {
  const isPair = typeof layout === "object" && "items" in layout && !layout.names && layout.items.length === 2;
  if (wantsPairs && !isPair && !(typeof layout === "object" && "from" in layout)) return undefined;
  const leaves = leavesOf(layout);
  const computed = leaves.filter(([, leaf]) => leaf === "computed").map(([path]) => path);
  // Two parts of a record that are one object would become two. A key is copied in any case.
  const kept = leaves.filter(([[side]]) => !(wantsPairs && side === "0"));
  const objects = kept.map(([, leaf]) => (isFormula(leaf) ? objectsIn(root, leaf) : []));
  const holds = (outer: FieldPath, inner: FieldPath): boolean => outer.every((name, depth) => name === inner[depth]);
  const overlap = (some: FieldPath[], others: FieldPath[]): boolean =>
    some !== others && some.some((outer) => others.some((inner) => holds(outer, inner)));
  if (objects.some((some) => objects.some((others) => overlap(some, others)))) return undefined;
  const kernels = leaves.flatMap(([, leaf]) => (isFormula(leaf) ? [new Kernel(root, withNumbers(root, leaf))] : []));
  return { layout, kernels, computed };
}

/** Nothing if columns would be of no help. */
export function planFor(root: Column, steps: readonly FusedStep[], wantsPairs: boolean): ColumnPlan | undefined {
  const checks: ColumnPlan["checks"][number][] = [];
  const check = (formula: Formula, isHazard: boolean): void => {
    const flag = { formula: FLAG, of: [withNumbers(root, formula)] };
    checks.push({ kernel: new Kernel(root, flag), isHazard });
  };
  let layout: Resolved | undefined = { from: [] };
  // Past a step that might throw for any row, none may be dropped.
  let isSafe = true;
  let isExact = true;
  for (const { moves, kind } of steps) {
    if (!moves || !layout) {
      layout = undefined;
      break;
    }
    const hazard = isSafe ? whenPasses(root, layout, moves.hazards) : true;
    if (hazard === true) isSafe = false;
    else if (hazard) check(hazard, true);
    if (isSafe && (kind === "filter" || kind.startsWith("flat"))) {
      const exact = moves.test && after(root, layout, moves.test);
      const test = isFormula(exact) ? exact : whenPasses(root, layout, moves.passes);
      isExact &&= isFormula(exact);
      if (test !== true)
        for (const part of joinedByField(root, conjunctsOf(test || { constant: false }))) check(part, false);
    }
    layout = moves.layout && after(root, layout, moves.layout);
  }
  const output = layout && outputOf(root, layout, wantsPairs);
  isExact &&= isSafe && output !== undefined;
  if (!isExact) checks.length = checks.findLastIndex(({ isHazard }) => !isHazard) + 1;
  const isUseful = output && (wantsPairs || (isExact && output.computed.length === 0));
  return isUseful || checks.some(({ isHazard }) => !isHazard) ? { checks, isExact, output } : undefined;
}
