import { MAX_BATCH_BYTES } from "../batch-size.ts";

/** The operators that work on one record at a time, and so can share a loop. `asKey` turns `x` into `[x, undefined]`. */
export type StepKind =
  "map" | "filter" | "flatMap" | "mapValues" | "flatMapValues" | "keyBy" | "keys" | "values" | "asKey";

/** Whether the current record is in `record`, or split between `key` and `value`. */
type RecordForm = "row" | "pair";

function convert(from: RecordForm, to: RecordForm): string {
  if (from === to) return "";
  if (to === "row") return "record = [key, value];\n";
  return "if (!Array.isArray(record) || record.length !== 2) notAPair(record);\nkey = record[0]; value = record[1];\n";
}

function notAPromise(name: string, kind: StepKind): string {
  return `\nif (typeof ${name} === "object" && ${name} instanceof Promise) refusePromise("${kind}", ${name});`;
}

/** For each step: the form that it reads, its code given its callback's name, and the form that it leaves. */
const STEPS: Record<StepKind, readonly [RecordForm, (callback: string) => string, RecordForm]> = {
  map: ["row", (f) => `record = ${f}(record);${notAPromise("record", "map")}`, "row"],
  filter: ["row", (f) => `result = ${f}(record); if (!result) continue;${notAPromise("result", "filter")}`, "row"],
  keyBy: ["row", (f) => `key = ${f}(record); value = record;${notAPromise("key", "keyBy")}`, "pair"],
  asKey: ["row", () => "key = record; value = undefined;", "pair"],
  mapValues: ["pair", (f) => `value = ${f}(value);${notAPromise("value", "mapValues")}`, "pair"],
  keys: ["pair", () => "record = key;", "row"],
  values: ["pair", () => "record = value;", "row"],
  flatMap: ["row", (f) => `result = ${f}(record);`, "row"],
  flatMapValues: ["pair", (f) => `result = ${f}(value);`, "pair"],
};

/** How the loop makes a record of its input batch: the parts of a `RowCode`. */
export interface InputCode {
  readonly declarations: string;
  readonly key: string | undefined;
  readonly value: string;
}

/** Whether a step's function may change later what it has returned, or the items of a lazy iterable. */
export interface Refills {
  readonly results: boolean;
  readonly items: boolean;
}

interface Level {
  /** Loads the level's next record and runs its steps. */
  body: string;
  form: RecordForm;
  /** Whether each lazy item must go through all later steps before the next is asked for. */
  readonly refills?: boolean;
}

/** Level 0 reads the input batch. Each flatMap starts another level, which reads what that returned. */
function levelsOf(steps: readonly StepKind[], { key, value }: InputCode, refills: readonly Refills[]): Level[] {
  const load = key === undefined ? `record = ${value};` : `key = ${key}; value = ${value};`;
  const levels: Level[] = [{ body: `${load}\n`, form: key === undefined ? "row" : "pair" }];
  steps.forEach((kind, index) => {
    const level = levels[levels.length - 1];
    const [reads, code, leaves] = STEPS[kind];
    level.body += `${convert(level.form, reads)}${code(kind + index)}\n`;
    level.form = leaves;
    if (kind !== "flatMap" && kind !== "flatMapValues") return;
    const n = levels.length;
    level.body += `${leaves === "pair" ? `sharedKey${n} = key;` : ""} next${n} = 0;
      if (Array.isArray(result)) items${n} = result;
      else { items${n} = none; state.rest${n} = asIterable("${kind}", result)[Symbol.iterator]();${refills[index].items ? " state.copies = true;" : ""} }
      continue deepestLevel;`;
    const target = leaves === "pair" ? `key = copyValue(sharedKey${n}); value` : "record";
    levels.push({ body: `${target} = items${n}[next${n}++];\n`, form: leaves, refills: refills[index].items });
  });
  return levels;
}

/** Makes the record at `row`, and runs steps that have no flatMap among them. It leaves `key` and `value`. */
export function recordSource(steps: readonly StepKind[], input: InputCode): string {
  const [{ body, form }] = levelsOf(steps, input, []);
  return body + convert(form, "pair");
}

function levelLoop({ body, refills }: Level, n: number): string {
  const loop = `while (next${n} < items${n}.length) {\nlet record, key, value, result;\n${n === 0 ? "const row = next0++;\n" : ""}${body}\n}`;
  const refill = `items${n} = pull(state, "rest${n}", ${refills ? 1 : "capacity - count"}); next${n} = 0; continue;`;
  return n === 0 ? loop : `${loop}\nif (state.rest${n} !== undefined) { ${refill} }`;
}

/** Spelt out, so that a loop over numbers or strings makes no call. */
function measure(name: string): string {
  return `if (typeof ${name} === "string") bytes += ${name}.length;
    else if (typeof ${name} === "object") bytes += addedBytes(${name}, count);`;
}

/**
 * The source of a loop that runs `steps` over a batch until the output is full or the input is used up. Its position
 * is kept in `state`, so that a flatMap may produce any number of records without leaving the loop unbounded.
 */
export function fusedSource(
  steps: readonly StepKind[],
  input: InputCode,
  wantsPairs: boolean,
  refills: readonly Refills[],
): string {
  const levels = levelsOf(steps, input, refills);
  const last = levels[levels.length - 1];
  const output = wantsPairs ? "pair" : last.form;
  const store = output === "pair" ? "outKeys[count] = key; outValues[count] = value;" : "outValues[count] = record;";
  const stored = output === "pair" ? ["key", "value"] : ["record"];
  const copies = refills.some(({ results }) => results);
  const copy = `if (state.copies) { ${stored.map((name) => `${name} = detachValue(${name});`).join(" ")} }\n`;
  last.body += `${convert(last.form, output)}${copies || levels.some((level) => level.refills) ? copy : ""}${store}
    ${stored.map(measure).join("\n")}
    if (++count === capacity || bytes > ${MAX_BATCH_BYTES}) break deepestLevel;`;
  const position = ["bytes", ...levels.flatMap((_, n) => [`items${n}`, `next${n}`, `sharedKey${n}`])];
  const atStart = levels.map((_, n) => `items${n}: none, next${n}: 0, sharedKey${n}: undefined, rest${n}: undefined`);
  return `({ notAPair, refusePromise, asIterable, copyValue, detachValue, addedBytes, pull, none }) => ({
    givesPairs: ${output === "pair"},
    newKeys: (length) => new Array(length),
    newValues: (length) => new Array(length),
    start: () => ({ copies: ${copies}, bytes: 0, inputs: none, ${atStart.join(", ")} }),
    run(state, callbacks, outKeys, outValues, count, capacity) {
      ${steps.map((kind, index) => `const ${kind}${index} = callbacks[${index}];`).join("\n")}
      const inputs = state.inputs;
      ${input.declarations}
      let { ${position.join(", ")} } = state;
      deepestLevel: for (;;) {
        ${levels.map(levelLoop).reverse().join("\n")}
        break;
      }
      ${position.map((name) => `state.${name} = ${name};`).join(" ")}
      return count;
    },
  })`;
}
