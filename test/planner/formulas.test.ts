// Random formulas over Parquet columns of every form, against the same functions on a plain array.
import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { createContext } from "hibana";
import { randomOf } from "./random.ts";

const SEED = Number(process.env.SEED ?? 1);
const CASES = Number(process.env.CASES ?? 250);
const { below, pick, chance, any } = randomOf(SEED);

const dir = realpathSync(mkdtempSync(join(tmpdir(), "hibana-formulas-")));
afterAll(() => rmSync(dir, { recursive: true }));

/** For each type: its column type, a value among `n`, and constants. */
const TYPES = {
  int: ["int32", (n) => below(n) - 2, ["0", "1", "-1", "3"]],
  float: [
    "double",
    (n) => (n > 9 && chance(0.05) ? pick([-0, Number.NaN, Infinity]) : below(n) / 2),
    ["0.5", "2", "-0"],
  ],
  big: [
    "int64",
    (n) => BigInt(below(n) - 2) + (chance(0.2) ? pick([1n, -1n]) * 2n ** 53n : 0n),
    ["0n", "2n", "9007199254740993n"],
  ],
  text: ["string", (n) => pick(["", "a", "É", "2"]) + (n > 9 ? below(n) : ""), ['""', '"a"', '"2"']],
  day: [
    "timestamp",
    (n) => new Date((below(n) - 2) * (n > 9 ? 1_000_003 : 86_400_000)),
    ["new Date(86400000)", "new Date(0)"],
  ],
  far: ["timestamp", (n) => new Date((below(n) - 2) * 4e10), ["new Date(0)"]],
  flag: ["boolean", () => chance(0.5), ["true", "false"]],
};
/** Few values get a dictionary, and many do not. */
const COLUMNS = Object.keys(TYPES).flatMap((type) =>
  [4, 2000].flatMap((n) => [0, 0.3].map((nulls) => ({ name: `${type}${n}${nulls ? "OrNull" : ""}`, type, n, nulls }))),
);
const flat = (value) => Object.fromEntries(COLUMNS.map((column) => [column.name, value(column)]));
const values = () => flat(({ type, n, nulls }) => (chance(nulls) ? null : TYPES[type][1](n)));
const maybe = (value) => (chance(0.25) ? null : value);

function field(types = Object.keys(TYPES)) {
  const { name, type } = pick(COLUMNS.filter((column) => types.includes(column.type)));
  return [
    `${pick(["row.", "row.", "row.", "row.inner?.", "row.inner?.deep?.", chance(0.1) ? "row.inner." : "row."])}${name}`,
    type,
  ];
}

const date = () => field(["day", "day", "far"])[0] + pick(["?.", "?.", "."]);

function condition(depth) {
  const [code, type] = field();
  const constant = () => pick(TYPES[type][2]);
  const order = () => pick(["<", "<=", ">", ">="]);
  const simple = [
    () => `${code} ${order()} ${constant()}`,
    () => `${code} ${order()} ${pick(pick(Object.values(TYPES))[2])}`,
    () => `${code} ${order()} ${field()[0]}`,
    () => `${code} ${pick(["===", "!==", "=="])} ${pick([constant(), "null", "undefined", field([type])[0]])}`,
    () => `${pick(["!", "!!"])}${code}`,
    () => `(${code} ?? 1) ${pick(["===", "!="])} ${code}`,
    () => `[${constant()}, ${constant()}].includes(${code})`,
    () => `row.inner ${pick(["===", "!=="])} null`,
    () => `(row.inner !== null && row.inner.${pick(COLUMNS).name} > 1)`,
    () => `(row.text4OrNull !== null && row.text4OrNull.startsWith("a"))`,
    () => `${number(depth - 1)} ${order()} 2`,
  ];
  if (depth <= 0 || chance(0.5)) return any(...simple.slice(0, depth < 0 ? -1 : undefined));
  return `(${condition(depth - 1)} ${pick(["&&", "&&", "||"])} ${condition(depth - 1)})`;
}

function number(depth) {
  const numeric = () => field(["int", "float", "float", "flag", ...(chance(0.1) ? ["day", "text", "big"] : [])])[0];
  if (depth <= 0)
    return any(
      numeric,
      () => `(${numeric()} ?? 0)`,
      () => `Number(${field()[0]})`,
      () => `${date()}get${pick(["Time", "UTCDate", "UTCDay", "UTCMonth", "UTCFullYear", "UTCHours"])}()`,
      () => `${field(["text"])[0]}?.length`,
      () => pick(["1", "0.5"]),
    );
  return any(
    () => `(${number(depth - 1)} ${pick(["+", "+", "-", "*", "/", "%", "|"])} ${number(depth - 1)})`,
    () => `Math.${pick(["max", "min"])}(${number(depth - 1)}, ${number(0)})`,
    () => `Math.round(-${number(depth - 1)})`,
    () => `(${condition(depth - 1)} ? ${number(0)} : ${number(0)})`,
    () => `(() => { if (${condition(0)}) return 1; return ${number(0)}; })()`,
    () => number(0),
  );
}

function value() {
  const [code, type] = field();
  return any(
    () => code,
    () => code,
    () => `(${code} ${pick(["??", "||", "&&"])} ${pick([pick(TYPES[type][2]), field()[0]])})`,
    () => number(2),
    () => condition(1),
    () => `\`\${${code}}-\${${field()[0]}}\``,
    () => `\`\${${number(0)}}/\${row.text4OrNull}/\${row.inner?.flag4}\``,
    () => `${date()}toISOString().slice(${pick(["0, 10", "0, 7", "5, 11", "0, 13", "-6, -1", "8"])})`,
    () => `${field(["text"])[0]}?.${pick(["toLowerCase()", "slice(0, 1)"])}`,
    () => `(({ ${pick(COLUMNS).name}: it = 7 }) => it)(row.inner ?? row)`,
    () => pick(["null", '"k"', "row.absent"]),
  );
}

function step() {
  const { name } = pick(COLUMNS);
  return any(
    () => `.filter((row) => ${condition(2)})`,
    () => `.filter((row) => ${condition(2)})`,
    () => `.map((row) => ({ ...row, added: ${value()} })).filter(({ added }) => added ${pick(["> 1", "!== null"])})`,
    () => `.map(({ ${name}, ...row }) => ({ ${name}: ${name} ?? null, ...row }))`,
    () => `.flatMap((row) => (${condition(1)} ? [row] : []))`,
  );
}

/** A function that returns one of its two arguments. */
function picker() {
  const test = () => {
    const own = any(
      () => field()[0],
      () => field(["day", "far"])[0],
      value,
    );
    const [a, b] = [own.replaceAll("row", "a"), (chance(0.8) ? own : value()).replaceAll("row", "b")];
    return `(${a}) ${pick(["<", ">", ">=", "===", "!==", "-"])} (${b})`;
  };
  return any(
    () => `(a, b) => (${test()} ? a : b)`,
    () => `(a, b) => (${test()} ${pick(["&&", "||"])} ${test()} ? b : a)`,
    () => `(a, b) => { if (${test()}) return b; return ${test()} ? a : b; }`,
  );
}

/** The steps, and a function that combines the values of a key, if the records are pairs. */
function program() {
  const steps = Array.from({ length: below(3) }, step).join("");
  const key = () => any(value, () => `[${field(["int", "text"])[0]}, ${field(["flag", "text"])[0]}]`);
  return any(
    () => `[(rows) => rows${steps}.map((row) => ${value()})]`,
    () => `[(rows) => rows${steps}.map((row) => ({ a: ${value()}, b: [${value()}, ${value()}] }))]`,
    () => `[(rows) => rows${steps}.map((row) => [${key()}, ${number(1)}]), (a, b) => a + b]`,
    () => `[(rows) => rows${steps}.map((row) => [${key()}, row]), ${picker()}]`,
    () =>
      `[(rows) => rows${steps}.map((row) => [${key()}, { n: 1, x: [${number(1)}, ${number(0)}] }]),
        (a, b) => ({ n: a.n + b.n, x: [a.x[0] + b.x[0], ${pick(["b.x[1]", "a.n > 3 ? null : a.x[1]"])}] })]`,
  );
}

const shown = (it) => inspect(it, { depth: null, maxArrayLength: null, breakLength: Infinity });
/** Keys are equal by value, whatever the sign of a zero or whether a whole number is a bigint. */
const keyText = (key) =>
  Array.isArray(key) ? `[${key.map(keyText)}]` : shown(Number.isInteger(key) ? BigInt(key) : key);

function reduced(pairs, combine) {
  const groups = Map.groupBy(pairs, ([key]) => keyText(key));
  return Array.from(groups, ([key, all]) => `${key} ${shown(all.map(([, each]) => each).reduce(combine))}`).sort();
}

async function outcome(run) {
  try {
    return shown(await run());
  } catch (error) {
    return (error.cause ?? error).name;
  }
}

const sc = await createContext({ master: "local[1]", conf: { "eventLog.enabled": false } });
afterAll(() => sc.stop());
const records = Array.from({ length: 120 }, () => ({
  ...values(),
  inner: maybe({ ...values(), deep: maybe(values()) }),
}));
const types = flat(({ type }) => TYPES[type][0]);
await sc
  .parallelize(records, 1)
  .saveAsParquet(join(dir, "table"), { schema: { ...types, inner: { ...types, deep: types } } });
const table = sc.parquet(join(dir, "table"), { minPartitions: 1 });

test("steps that run on columns give what their functions give", async () => {
  const sources = Array.from({ length: CASES }, program);
  writeFileSync(join(dir, "programs.mjs"), `export default [\n${sources.join(",\n")}\n];`);
  let succeeded = 0;
  for (const [index, [steps, combine]] of (await import(join(dir, "programs.mjs"))).default.entries()) {
    const expected = await outcome(() => (combine ? reduced(steps(records), combine) : steps(records)));
    const actual = await outcome(async () =>
      combine ? reduced(await steps(table).reduceByKey(combine, 1).collect(), combine) : steps(table).collect(),
    );
    expect(actual, sources[index]).toBe(expected);
    succeeded += expected.startsWith("[") ? 1 : 0;
  }
  expect(succeeded).toBeGreaterThan(CASES / 2);
});

test("top, its kin and distinct find on columns what they find on records", async () => {
  const keyOf = () =>
    `(row) => ${any(
      () => field()[0],
      () => field(["float", "big", "day"])[0],
      value,
      () => number(1),
    )}`;
  const action = () => {
    const order = `${pick(["top", "takeOrdered"])}(${pick([1, 3, 20])}`;
    return any(
      () => `${order}, ${keyOf()})`,
      () => `${order}, ${keyOf()})`,
      () => `map(${keyOf()}).${pick([`${order})`, "distinct(1).collect()", "countByValue()"])}`,
    );
  };
  const sources = Array.from({ length: CASES / 2 }, () => `(rows) => rows.${action()}`);
  writeFileSync(join(dir, "actions.mjs"), `export default [\n${sources.join(",\n")}\n];`);
  // The planner cannot see through a library's function.
  const asRecords = table.map((row) => structuredClone(row));
  let succeeded = 0;
  for (const [index, run] of (await import(join(dir, "actions.mjs"))).default.entries()) {
    const expected = await outcome(() => run(asRecords));
    expect(await outcome(() => run(table)), sources[index]).toBe(expected);
    succeeded += expected.endsWith("Error") ? 0 : 1;
  }
  expect(succeeded).toBeGreaterThan(CASES / 4);
});
