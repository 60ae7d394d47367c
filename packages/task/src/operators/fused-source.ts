import { joined } from "@hibana/records";

/** The operators that work on one record at a time, and so can share a loop. `asKey` turns `x` into `[x, undefined]`. */
export type StepKind =
  "map" | "filter" | "flatMap" | "mapValues" | "flatMapValues" | "keyBy" | "keys" | "values" | "asKey";

/** Whether the current record is in `x`, or split between `k` and `v`. */
type Form = "row" | "pair";

function convert(from: Form, to: Form): string {
  if (from === to) return "";
  return to === "row" ? "x = [k, v];" : "if (!Array.isArray(x) || x.length !== 2) notAPair(x); k = x[0]; v = x[1];";
}

function checked(name: string, kind: StepKind): string {
  return `if (typeof ${name} === "object" && ${name} instanceof Promise) refusePromise("${kind}", ${name});`;
}

/** For each step: the form that it reads, its code, and the form that it leaves. */
const STEPS: Record<StepKind, readonly [Form, (f: string) => string, Form]> = {
  map: ["row", (f) => `x = ${f}(x); ${checked("x", "map")}`, "row"],
  filter: ["row", (f) => `r = ${f}(x); if (!r) continue; ${checked("r", "filter")}`, "row"],
  keyBy: ["row", (f) => `k = ${f}(x); v = x; ${checked("k", "keyBy")}`, "pair"],
  asKey: ["row", () => "k = x; v = undefined;", "pair"],
  mapValues: ["pair", (f) => `v = ${f}(v); ${checked("v", "mapValues")}`, "pair"],
  keys: ["pair", () => "x = k;", "row"],
  values: ["pair", () => "x = v;", "row"],
  flatMap: ["row", (f) => `r = ${f}(x);`, "row"],
  flatMapValues: ["pair", (f) => `r = ${f}(v);`, "pair"],
};

/** How the loop makes a record of its input batch: the parts of a `RowCode`. */
export interface InputCode {
  readonly declarations: string;
  readonly key: string | undefined;
  readonly value: string;
}

interface Level {
  /** Loads the level's next record and runs its steps. */
  body: string;
  form: Form;
}

/** Level 0 reads the input batch. Each flatMap starts another level, which reads what that returned. */
function levelsOf(steps: readonly StepKind[], { key, value }: InputCode): Level[] {
  const load = key === undefined ? `x = ${value};` : `k = ${key}; v = ${value};`;
  const levels: Level[] = [{ body: `const row = at0++; ${load}`, form: key === undefined ? "row" : "pair" }];
  steps.forEach((kind, index) => {
    const level = levels[levels.length - 1];
    const [reads, code, leaves] = STEPS[kind];
    level.body += `${convert(level.form, reads)} ${code(`f${index}`)}\n`;
    level.form = leaves;
    if (kind !== "flatMap" && kind !== "flatMapValues") return;
    const n = levels.length;
    const keepKey = kind === "flatMapValues" ? `key${n} = k;` : "";
    level.body += `${keepKey} at${n} = 0;
      if (Array.isArray(r)) items${n} = r;
      else { items${n} = none; state.rest${n} = asIterable("${kind}", r)[Symbol.iterator](); }
      continue outer;`;
    const body = keepKey ? `k = copyValue(key${n}); v = items${n}[at${n}++];` : `x = items${n}[at${n}++];`;
    levels.push({ body, form: leaves });
  });
  return levels;
}

/**
 * The source of a loop that runs `steps` over a batch until the output is full or the input is used up. Its position
 * is kept in `state`, so that a flatMap may produce any number of records without leaving the loop unbounded.
 */
export function fusedSource(steps: readonly StepKind[], input: InputCode, wantsPairs: boolean): string {
  const levels = levelsOf(steps, input);
  const last = levels[levels.length - 1];
  const output = wantsPairs ? "pair" : last.form;
  last.body += `${convert(last.form, output)}
    ${output === "pair" ? "outKeys[count] = k; outValues[count] = v;" : "outValues[count] = x;"}
    if (++count === capacity) break outer;`;
  const loops = levels.map(
    (level, n) => `while (at${n} < items${n}.length) { let x, k, v, r; ${level.body} }
      ${n === 0 ? "" : `if (state.rest${n} !== undefined) { items${n} = pull(state, "rest${n}", capacity - count); at${n} = 0; continue; }`}`,
  );
  const positions = (each: (name: string, n: number) => string): string =>
    joined(levels.length, (n) => ["items", "at", "key"].map((name) => each(name, n)).join(" "), "\n");
  const initial: Record<string, string> = { items: "none", at: "0", key: "undefined" };
  return `({ notAPair, refusePromise, asIterable, copyValue, pull, none }) => ({
    givesPairs: ${output === "pair"},
    newKeys: (length) => new Array(length),
    newValues: (length) => new Array(length),
    start: (guard) => ({ guard, inputs: none, ${positions((name, n) => `${name}${n}: ${initial[name]},`)} ${joined(levels.length, (n) => `rest${n}: undefined`)} }),
    run(state, callbacks, outKeys, outValues, count, capacity) {
      ${joined(steps.length, (i) => `const f${i} = callbacks[${i}];`, " ")}
      const inputs = state.inputs; ${input.declarations}
      ${positions((name, n) => `let ${name}${n} = state.${name}${n};`)}
      outer: for (;;) {
        ${loops.reverse().join("\n")}
        break;
      }
      ${positions((name, n) => `state.${name}${n} = ${name}${n};`)}
      return count;
    },
  })`;
}
