import { type Column, type Memory, type RowCode, tupleColumn } from "@hibana/records";
import { BoundedMap, cached, orElse } from "@hibana/runtime";
import type { Choice, Formula } from "../plan/moves.ts";
import { signatureOf } from "./fields.ts";
import { objectsIn, whenPasses, withNumbers } from "./formulas.ts";
import { Kernel, selectAll } from "./kernel.ts";
import { after, isFormula, pathsIn } from "./layouts.ts";

const KEPT_PLANS = 16;

/** An expression in which `part0`, `part1` and so on each depend on one of the two values. */
interface Plan {
  readonly expression: string;
  readonly parts: readonly { readonly side: number; readonly kernel: Kernel }[];
}

function planFor(root: Column, { result, hazards }: Choice): Plan | undefined {
  const formula = result && after(root, { from: [] }, result);
  if (!isFormula(formula) || whenPasses(root, { from: [] }, hazards) !== false) return undefined;
  const parts: Plan["parts"][number][] = [];
  let isPossible = true;
  const value = (part: Formula): string => {
    const sides = new Set(pathsIn(part).map(([side]) => Number(side)));
    if ("of" in part && sides.size > 1) return `(${part.formula.replace(/\$(\d+)/g, (_, i) => value(part.of[i]))})`;
    // Rows with one code would share an object.
    isPossible &&= objectsIn(root, part).length === 0;
    const [side = 1] = sides;
    return `part${parts.push({ side, kernel: new Kernel(root, part) }) - 1}`;
  };
  const isFirst = (part: Formula): string => {
    if ("of" in part && part.formula === "$0 ? $1 : $2")
      return `(${value(withNumbers(root, part.of[0]))} ? ${isFirst(part.of[1])} : ${isFirst(part.of[2])})`;
    isPossible &&= "from" in part && part.from.length === 1;
    return String("from" in part && part.from[0] === "0");
  };
  const expression = isFirst(formula);
  return isPossible ? { expression, parts } : undefined;
}

/** Tells which of two values a function such as `(a, b) => a.time > b.time ? a : b` returns, with neither made. */
export class Contest {
  private readonly choice: Choice;
  private readonly plans = new BoundedMap<string, Plan | null>(KEPT_PLANS);

  constructor(choice: Choice) {
    this.choice = choice;
  }

  /** Code for whether the first wins, given each one's column and the name of its row. Nothing if only a call can tell. */
  firstWins(code: RowCode, sides: [Column, Column], rows: [string, string], memory: Memory): string | undefined {
    const root = tupleColumn(0, sides);
    const plan = cached(this.plans, signatureOf(root), () => planFor(root, this.choice) ?? null);
    if (!plan) return undefined;
    // Each part is computed for every row, even those that the user's conditions keep from it.
    const lanes = orElse(() =>
      plan.parts.map(({ side, kernel }) => kernel.values({ ...selectAll(root, memory), count: sides[side].length })),
    );
    return lanes && plan.expression.replace(/part(\d+)/g, (_, i) => code.of(lanes[i], [], rows[plan.parts[i].side]));
  }
}
