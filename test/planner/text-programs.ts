// Random programs that take lines of text apart, and files for them.

const ODD_CELLS = [
  ...[
    "",
    " ",
    "-",
    ".",
    "-.",
    "-0",
    "-0.0",
    "007",
    "1.",
    ".5",
    "1.2.3",
    "+4",
    " 12 ",
    "1e3",
    "0x1F",
    "0b1",
    "1_0",
    "12px",
  ],
  ...["Infinity", "NaN", "--1", "9007199254740993", "0.1234567890123456789", "2147483648", "-2147483648", "1:", "/1"],
  ...[
    "é",
    "台北",
    "😀",
    "\u00a0x\u2003",
    "\ufeff7",
    "İ",
    "\u212a",
    "\t",
    "\0",
    "\v1",
    "\f",
    "ʊ",
    "a::b",
    ":::",
    "a;;b",
    "#",
  ],
];
const ODD_JSON = [
  "",
  "null",
  "7",
  '"text"',
  "[1,2]",
  "{}",
  '{"n":NaN}',
  '{"z":Infinity,"n":1}',
  '{"n":1,"n":2}',
  "{",
  " ",
];
const ODD_VALUES = [
  "null",
  "-0",
  "1e3",
  "12345678901234567890",
  '"\\u00e9\\n"',
  '"台北"',
  "[1]",
  '{"id":3}',
  "true",
  "01",
];

export const SEPARATORS = [",", " ", "\t", "::", ", ", "é"];

function cellOf(random, column) {
  const { below, pick } = random;
  const digits = (most) => String(below(10 ** (1 + below(most))));
  if (column % 4 === 0) return pick(["red", "Green", "blue;grey", "a-rather-long-word-indeed", "red"]);
  if (column % 4 === 1) return pick(["", "-"]) + digits(15);
  return column % 4 === 2 ? `${pick(["", "-"])}${digits(8)}.${digits(7)}` : pick(["2024-03-04", "3", "x y", " 5"]);
}

function jsonOf(random, share) {
  const { below, pick, chance } = random;
  if (chance(share / 4)) return pick(ODD_JSON);
  const value = (usual) => (chance(share) ? pick(ODD_VALUES.slice(0, share > 0.01 ? -1 : undefined)) : usual);
  const user = `{"id":${value(below(9))},"city":${value(pick(['"Oslo"', '"São Paulo"']))}}`;
  const fields = [`"n":${value(below(5000) / 4)}`, `"s":${value(`"w${below(40)}"`)}`, `"user":${value(user)}`];
  return `{${[...fields, `"z":${value("[1,2]")}`].filter(() => !chance(share)).join(",")}}`;
}

/** Oddities come in stretches, so that some blocks have none. */
export function fileOf(random, { separator, isJson }) {
  const { below, pick, chance } = random;
  const ending = pick(["\n", "\n", "\n", "\r\n", undefined]);
  const odd = Array.from({ length: 1 + below(6) }, () => pick(ODD_CELLS));
  let text = chance(0.1) ? "\ufeff" : "";
  for (let stretch = isJson ? 3 : 1 + below(2); stretch > 0; stretch--) {
    const [share, ragged] = [pick([0, 0, 0.002, 0.1]), pick([0, 0, 0, 0.05])];
    for (let count = isJson ? 700 : 1 + below(300); count > 0; count--) {
      const cell = (_, column) => (chance(share) ? pick(odd) : cellOf(random, column));
      const cells = Array.from({ length: chance(ragged) ? below(8) : 5 }, cell);
      const line = isJson ? jsonOf(random, share) : cells.join(separator);
      text += line + (ending ?? pick(["\n", "\n", "\r\n", "\r"]));
    }
  }
  return chance(0.5) ? text : text.trimEnd();
}

export const HELPERS = `
const COMMA = ",";
const SPACES = /\\s+/;
const PLACES = { name: 0, count: 1 };
const KNOWN = new Set(["red", "3"]);
const cellsOf = (line, separator) => line.split(separator);
const amount = (text) => (text === "" ? 0 : Number(text));
function parseOrNull(line) { try { return JSON.parse(line); } catch { return null; } }
`;

export function programOf(random, { separator, isJson }) {
  const { below, pick, any, chance } = random;
  const own = JSON.stringify(separator);
  const bound = () => below(9) - 3;
  const patterns = ["/\\s+/", "SPACES", "/[,;]/", "/\\W+/", "/,/g", "/[a-f]/i", "/\\d/u", "/,\\s*/", "/(,)/", "/./"];
  const others = ['";"', "COMMA", '":"', '"::"', '""', '"\\ud83d"', '"\\0"', ...patterns];
  const split = (of) => {
    const at = chance(0.75) ? own : pick(others);
    return chance(0.15) ? `cellsOf(${of}, ${at})` : `${of}.split(${at}${chance(0.1) ? `, ${bound()}` : ""})`;
  };
  const changed = (of) =>
    chance(0.7)
      ? of
      : any(
          () => `${of}.${pick(["trim", "trimStart", "trimEnd", "toLowerCase", "toUpperCase"])}()`,
          () =>
            `${of}${pick([".", "?."])}${pick(["slice", "substring"])}(${bound()}${chance(0.6) ? `, ${bound()}` : ""})`,
          () => `${of}[${below(4)}]`,
          () => `${split(of)}[${below(2)}]`,
          () => `(${of} ?? "none")`,
        );
  const number = (text) =>
    any(
      () => `${pick(["Number", "Number", "+", "parseInt", "parseFloat", "Number.parseFloat", "amount"])}(${text()})`,
      () => `parseInt(${text()}, ${pick([10, 10, 16])})`,
      () => `${text()}.length`,
      () => `(Number(${text()}) * 2 - ${text()})`,
    );
  const test = (text) =>
    any(
      () => `${text()} ${pick(["===", "!=="])} ${pick(['"red"', '""', "undefined"])}`,
      () =>
        `${pick(["", "!"])}${text()}.${pick(["startsWith", "endsWith", "includes"])}(${pick(['"r"', '""', '"é"', '"ed"', own])})`,
      () => `${number(text)} > ${below(50)}`,
      () => `${pick(["", "!"])}${text()}`,
      () => `(${test(text)} ${pick(["&&", "||"])} ${test(text)})`,
      () => `KNOWN.has(${text()})`,
    );
  const value = (text) =>
    any(
      text,
      text,
      () => number(text),
      () => number(text),
      () => test(text),
      () => `new Date(${text()})`,
      () => `\`\${${text()}}/\${${number(text)}}\``,
      () => `Math.abs(${number(text)})`,
      () => "1",
    );
  const list = (of) =>
    chance(0.6)
      ? of
      : list(
          any(
            () => `${of}.slice(${bound()}${chance(0.4) ? `, ${bound()}` : ""})`,
            () =>
              `${of}.filter(${any(
                () => "Boolean",
                () => `(w) => ${test(() => changed("w"))}`,
              )})`,
            () => `${of}.map((w) => ${changed("w")})`,
          ),
        );
  const mapped = (of) =>
    `${of}.map(${any(
      () => pick(["Number", "Number", "parseFloat", "parseInt"]),
      () => `(w) => ${record(() => changed("w"))}`,
    )})`;
  const record = (text, whole = text) =>
    any(
      () => `[${text()}, ${value(text)}]`,
      () => `[[${value(text)}, ${value(text)}], ${value(text)}]`,
      () => `({ b: ${value(text)}, a: ${value(text)}, 1: ${text()} })`,
      () => `[${value(text)}, ${whole()}]`,
      () => value(text),
    );
  const cell = () =>
    changed(
      any(
        () => `f[${below(chance(0.9) ? 5 : 7)}]`,
        () => `f[${below(4)}]`,
        () => pick(["f.at(-1)", "f[PLACES.count]"]),
      ),
    );
  const whole = () => pick(["f", "f.slice(1)", "[f, f]", "f.length", mapped("f")]);
  const named = () => changed(pick(["a", "b", "c"]));
  const line = () => changed("line");

  const ofCells = () =>
    any(
      () => `.map((f) => ${record(cell, whole)})`,
      () => `.map(([a, b, , c${pick(["", ' = "none"'])}]) => ${record(named)})`,
      () =>
        `.filter((f) => ${any(
          () => test(cell),
          () => `f.length ${pick(["=== 5", "> 2"])}`,
        )})${ofCells()}`,
      () => `.keyBy((f) => ${value(cell)})${pick(["", `.mapValues((f) => ${value(cell)})`, ".values()"])}`,
      () => `.map((f) => { seen.add(1); return [${cell()}, ${pick(["f.length", "f.join()", "f[3]"])}]; })`,
      () => `.flatMap((f) => ${chance(0.5) ? list("f") : mapped(list("f"))})`,
    );
  const ofLines = () =>
    any(
      () => `.map((line) => ${list(split(line()))})${ofCells()}`,
      () => `.map((line) => ${list(split(line()))})${ofCells()}`,
      () =>
        `.map((line) => { const f = ${list(split(line()))}; ${pick(["", "", 'if (f.length !== 5) throw new Error("short");', "f[6].trim();", "f.pop();"])} return ${record(cell, whole)}; })`,
      () => `.map((line) => { const f = ${split("line")}.map(Number); return [f[${below(6)}], f.slice(${bound()})]; })`,
      () => `.map((line) => { const Number = (text) => text.length; return [Number(${split("line")}[0]), 1]; })`,
      () => `.flatMap((line) => ${list(split(line()))}).map((w) => ${record(() => changed("w"))})`,
      () => `.flatMap((line) => ${mapped(list(split(line())))})`,
      () => `.map((line) => ${record(line)})`,
      () => `.filter((line) => ${test(line)})${ofLines()}`,
    );
  const field = () =>
    pick(["e.n", "e.s", "e?.user?.id", "e.user.city", "e?.n", "e.missing", "e?.s?.length", "(e?.n ?? 0) + 1"]);
  const ofFields = () =>
    pick([`[${field()}, ${field()}]`, `[${field()}, e]`, `[e?.user, e?.user]`, field(), `[Number(${field()}), e?.z]`]);
  const ofJson = () =>
    any(
      () =>
        `.map(${pick(["(line) => JSON.parse(line)", "JSON.parse", "parseOrNull", "parseOrNull"])})${pick(["", ".filter((e) => e !== null)", ".filter((e) => e?.n > 600)"])}.map((e) => ${ofFields()})`,
      () =>
        `.map((line) => { const e = ${pick(["JSON.parse(line)", "parseOrNull(line)", "JSON.parse(line.trim())"])}; return ${ofFields()}; })`,
      () => `.filter((line) => line.${pick(['startsWith("{")', 'includes("Oslo")', "trim()"])})${ofJson()}`,
      () =>
        `.map(parseOrNull).keyBy((e) => String(e?.s)).reduceByKey((a, b) => (a?.n > b?.n ? a : b)).map(([, e]) => ${field()})`,
    );
  const paired = "rdd.filter((r) => Array.isArray(r) && r.length === 2)";
  const action = () =>
    pick([
      "rdd.collect()",
      "rdd.collect()",
      "rdd.count()",
      "rdd.take(3)",
      `rdd.map((r) => r?.${pick(["[0]", "[1]", "a", "[1]?.[0]", "[1]?.n"])}).collect()`,
      "rdd.map((r) => Array.isArray(r) && [r[0] === r[1], r[1]?.[0] === r[1]?.[1]]).collect()",
      `${paired}.groupByKey(2).mapValues((all) => all.length).collect()`,
      "rdd.reduceByKey((a, b) => b, 2).collect()",
      "rdd.repartition(2).collect()",
      `${paired}.sortByKey(true, 3).keys().glom().collect()`,
    ]);
  return `({ lines, seen }) => { const rdd = lines${isJson ? ofJson() : ofLines()}; return { rdd, actions: [() => ${action()}, () => ${action()}] }; }`;
}
