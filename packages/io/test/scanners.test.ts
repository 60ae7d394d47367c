import { describe, expect, test } from "bun:test";
import { isDeepStrictEqual } from "node:util";
import { Column, recordsOf } from "@hibana/records";
import { couldPass, demandOf, seededRandom } from "@hibana/task";
import { csv } from "../src/formats/csv.ts";
import { jsonLines } from "../src/formats/json-lines.ts";
import { batchesIn, outcomeOf } from "./read-bytes.ts";

// Each case is a file of some 1,500 records. For a longer run: FUZZ_CASES=20000 FUZZ_SEED=7 bun test --timeout 9999999 …
const CASES = Number(process.env.FUZZ_CASES ?? 100);
const SEED = Number(process.env.FUZZ_SEED ?? 1);

function dice(seed) {
  const random = seededRandom(seed, 0);
  const below = (limit) => Math.floor(random() * limit);
  const pick = (choices) => choices[below(choices.length)];
  const some = (most, make) => Array.from({ length: below(most + 1) }, make);
  return { below, pick, some, chance: (share) => random() < share };
}

/** Changes, adds or drops a byte, or cuts the line short. */
function damaged(d, line, alphabet) {
  const at = d.below(line.length + 1);
  const rest = d.pick([line.slice(at), line.slice(at + 1), line.slice(at + 1), d.chance(0.2) ? "" : line.slice(at)]);
  return line.slice(0, at) + d.pick([...alphabet, "", ""]) + rest;
}

function fileOf(d, top, lineOf, alphabet, odd) {
  const damage = d.pick([0, 0.001, 0.05, 0.3]);
  const ending = d.pick(["\n", "\n", "\r\n", "\r", undefined]);
  let text = top;
  for (let count = 0; text.length < 70_000 || count < 600; count++) {
    const line = d.chance(damage / 10) ? d.pick(odd) : lineOf(count);
    text += (d.chance(damage) ? damaged(d, line, alphabet) : line) + (ending ?? d.pick(["\n", "\r\n", "\r"]));
  }
  const bytes = Buffer.from(d.chance(0.5) ? text : text.trimEnd());
  if (d.chance(0.05)) bytes[bytes.length - 1 - d.below(9000)] = 0xff;
  return bytes;
}

function pruned(value, demand) {
  if (demand.length && Array.isArray(value)) return value.map((cell, index) => (demand[index] ? cell : undefined));
  if (demand === true || value === null || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const kept = Object.entries(value).filter(([name]) => demandOf(demand, name) !== undefined);
  return kept.map(([name, field]) => [name, pruned(field, demand[name])]).concat([["is", "an object"]]);
}

const valueAt = (record, path) => path.reduce((value, name) => value?.[name], record);

/** Keeps the rows that have, or that lack, a value which some demanded field has in the file. */
function filterOf(d, records, demand) {
  const path = [];
  for (let inner = demand; Object.keys(inner).length > 0; inner = inner[path.at(-1)])
    path.push(d.pick(Object.keys(inner)));
  const value = valueAt(d.pick(records), path);
  const isPrimitive = path.length > 0 && Object(value) !== value && !path.includes("[]");
  return isPrimitive ? { is: "oneOf", path, values: [value], not: d.chance(0.3) } : undefined;
}

/** Compares with the library's reading, and gives the share of records that it made none of, as far as that shows. */
function compare(format, bytes, fields, options, seed) {
  const [expected, actual] = [{ filter: undefined }, { fields }].map((needs) =>
    outcomeOf(format, bytes, { ...options, ...needs }),
  );
  const passes = (record) => couldPass(options.filter, (path) => ({ values: [valueAt(record, path)] }));
  for (const outcome of [expected, actual]) outcome.records = outcome.records.filter(passes);
  const visible = (record) => (record?.badRecord ? { ...record.badRecord, path: "" } : pruned(record, fields));
  const wrong = expected.records.findIndex(
    (record, at) => at >= actual.records.length || !isDeepStrictEqual(visible(record), visible(actual.records[at])),
  );
  const summary = ({ records, error }) => ({
    seed,
    error,
    count: records.length,
    record: wrong < 0 ? null : visible(records[wrong] ?? null),
  });
  expect(summary(actual)).toStrictEqual(summary(expected));
  const size = (record) => Object.values(record ?? {}).filter((value) => value !== undefined).length;
  return (
    actual.records.filter((record, at) => size(record) < size(expected.records[at])).length /
    (actual.records.length || 1)
  );
}

const NAMES = [
  "a",
  "id",
  "time",
  "user_name",
  "é",
  "台北",
  'q"\\',
  "",
  "7",
  "constructor",
  "__proto__",
  "a long name of a field",
];
const TEXT = [
  "a",
  "bc",
  "defgh",
  " ",
  "é",
  "台",
  "😀",
  '\\"',
  "\\\\",
  "\\n",
  "\\/",
  "\\u00e9",
  "\\ud83d",
  "\u007f",
  "!#",
  "{",
  ",",
  "null",
];
const NUMBERS =
  "-0 0 -0.0 1e3 1E-2 2.5e+3 0.1 1e999 NaN Infinity -Infinity 2147483648 -2147483648 999999999999999 9007199254740993 0.30000000000000004".split(
    " ",
  );

function jsonCase(d) {
  const [colon, comma] = d.pick([
    [":", ","],
    [": ", ", "],
    [" : ", ","],
  ]);
  const escapesKeys = d.chance(0.3);
  const keyOf = (name) =>
    JSON.stringify(name).replace(/[^ -~]/g, (char) =>
      escapesKeys ? `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}` : char,
    );
  function objects(depth) {
    const names = [...new Set(d.some(6, () => d.pick(d.chance(0.8) ? NAMES.slice(0, 8) : NAMES)))];
    const members = names.map((name) => ({ name, absence: d.pick([0, 0, 0, 0.3, 0.99]), ...values(depth + 1) }));
    const demands = members.filter(() => d.chance(0.5)).map(({ name, demand }) => [name, demand]);
    const write = () => {
      const present = members.filter(({ absence }) => !d.chance(absence));
      if (d.chance(0.002)) present.reverse().push(...present.slice(0, d.below(2)));
      const texts = present.map(({ name, write: value }) => keyOf(name) + colon + value());
      return `{${(depth === 0 ? [...texts, `"unused"${colon}1`] : texts).join(comma)}}`;
    };
    return { write, demand: depth > 0 && d.chance(0.2) ? true : { ...Object.fromEntries(demands), lacking: true } };
  }
  function values(depth) {
    const scalars = [
      () => `"${d.some(4, () => d.pick(TEXT)).join("")}"`,
      () => `"${d.pick(["view", "buy", "", "São Paulo"])}"`,
      () => `"u${d.below(1e9)}"`,
      () => String(d.below(2000) - 100),
      () => String((d.below(1e9) - 1e8) / 10 ** d.below(9)),
      () => d.pick(NUMBERS),
      () => d.pick(["true", "false"]),
    ].map((write) => () => ({ write, demand: d.chance(0.9) || {} }));
    const lists = () => {
      const { write } = values(depth + 1);
      return { write: () => `[${d.some(3, write).join(comma)}]`, demand: d.pick([true, { "[]": { a: true } }]) };
    };
    const kinds = depth > 2 ? scalars : [...scalars, lists, () => objects(depth), () => objects(depth)];
    const [usual, other] = [d.pick(kinds)(), d.pick([() => ({ write: () => "null" }), d.pick(kinds)])()];
    const share = d.pick([0, 0, 0.002, 0.4]);
    return { write: () => (d.chance(share) ? other : usual).write(), demand: usual.demand };
  }
  const { write, demand } = objects(0);
  const odd = ["", " ", "null", "[1]", '"text"', "{}", `${write()} `, write() + write()];
  return [fileOf(d, d.pick(["", "\uFEFF"]), write, [...'"\\{}[],:0-.eu \t\n\r\0\u001fé'], odd), demand, {}];
}

function csvCase(d) {
  const delimiter = d.pick([",", ",", ";", "\t", "|"]);
  const quote = d.pick([undefined, undefined, '"', "'", false]);
  const mark = d.pick([undefined, undefined, "\\"]);
  const q = quote ?? '"';
  const names = [...new Set([...d.some(6, () => d.pick(NAMES.slice(0, 6).concat(NAMES.slice(9)))), "unused"])];
  const between = d.chance(0.15) ? `${delimiter} ` : delimiter;
  const pieces = [
    "a",
    "bc",
    "defgh",
    " ",
    "é",
    "😀",
    "\u00a0",
    "'",
    "=",
    "\\",
    "\t",
    "\0",
    '"',
    delimiter,
    "\n",
    "\r\n",
  ];
  const columns = names.map(() => {
    const most = d.pick([8, 12, 14, pieces.length]);
    const textOf = d.pick([
      () => d.some(4, () => pieces[d.below(most)]).join(""),
      () => d.pick(["air", "", "São"]),
      () => String(d.below(1e8)),
    ]);
    const quoting = d.pick([0, 0, 0.5, 1]);
    return () => {
      const text = textOf();
      if (!q || (between !== delimiter && d.chance(0.99))) return text.replaceAll(delimiter, "").replace(/[\r\n]/g, "");
      if (!d.chance(quoting) && text[0] !== q && !text.includes(delimiter) && !/[\r\n]/.test(text)) return text;
      return q + (mark ? text.replaceAll(mark, mark + mark) : text).replaceAll(q, (mark ?? q) + q) + q;
    };
  });
  const trailing = d.pick(["", "", "", delimiter]);
  const header = names.join(between) + trailing;
  const write = () => columns.map((cell) => cell()).join(between) + trailing;
  const odd = [
    "",
    " ",
    delimiter.repeat(names.length - 1),
    `\u00a0${delimiter}`,
    header,
    `\uFEFF${header} `,
    write() + delimiter,
  ];
  const demand = Object.fromEntries(
    names.filter((name) => name !== "unused" && d.chance(0.6)).map((name) => [name, true]),
  );
  const hasHeader = d.chance(0.8);
  const options = {
    delimiter,
    quote,
    escape: mark,
    skipLines: 0,
    escapeFormulas: d.chance(0.3),
    header: hasHeader || names,
  };
  const bytes = fileOf(d, hasHeader ? `${header}\n` : "", write, [delimiter, '"', "'", "\\", " ", "\n", "\r"], odd);
  return [bytes, demand, { ...options, encoding: d.chance(0.1) ? "windows-1252" : "utf-8" }];
}

function headlessCase(d) {
  const [bytes, , options] = csvCase(d);
  const indexes = [0, 1, 2, 3, 4, 5].filter(() => d.chance(0.4));
  const demand = Object.fromEntries([...indexes, "length"].map((name) => [name, true]));
  return [bytes, demand, { ...options, header: false }];
}

test.each([
  ["JSON Lines", jsonLines, jsonCase],
  ["CSV", csv, csvCase],
  ["CSV with no header", csv, headlessCase],
])("scanned %s gives the library's records, bad records and errors", (_, format, makeCase) => {
  let scanned = 0;
  for (let seed = SEED * 1e6; seed < SEED * 1e6 + CASES; seed++) {
    const d = dice(seed);
    const [bytes, demand, options] = makeCase(d);
    const reading = {
      chunkBytes: d.pick([700, 4096, 9999]),
      onBadRecord: d.pick(["keep", "keep", "keep", "skip", "fail", "fail"]),
    };
    if (reading.onBadRecord === "fail")
      reading.filter = filterOf(d, outcomeOf(format, bytes.subarray(0, 9000), options).records, demand);
    scanned += compare(format, bytes, demand, { ...options, ...reading }, seed);
  }
  expect(scanned / CASES).toBeGreaterThan(0.2);
});

describe("a scanner", () => {
  const lines = (count, lineOf) => Buffer.from(Array.from({ length: count }, (_, n) => `${lineOf(n)}\n`).join(""));
  /** The share of records that came without their field `unused`. */
  function scannedShare(format, bytes, fields) {
    const { records } = outcomeOf(format, bytes, { fields, chunkBytes: 16_384 });
    return records.filter((record) => !("unused" in record)).length / records.length;
  }

  test.each(
    Object.entries({
      "Python's spacing and escapes": (n) =>
        `{"caf\\u00e9": "S\\u00e3o \\"${n}\\"", "unused": [1.5e-7, NaN], "a": ${n}}\r`,
      "optional fields": (n) =>
        JSON.stringify({ first: n % 2 || undefined, unused: 1, a: n % 3 ? { b: n } : null, café: n % 5 || undefined }),
      "a field that comes late": (n) => JSON.stringify({ a: n, late: n > 9000 || undefined, unused: "text" }),
      "objects that are maps": (n) => JSON.stringify({ unused: { [`key${n}`]: [{}] }, a: n }),
      "unused fields in any order": (n) => (n % 2 ? `{"x":1,"a":${n},"unused":2}` : `{"unused":2,"a":${n},"x":1}`),
    }),
  )("learns %s", (_, lineOf) => {
    const bytes = lines(20_000, lineOf);
    const fields = { a: { b: true }, café: true };
    expect(scannedShare(jsonLines, bytes, fields)).toBeGreaterThan(0.85);
    compare(jsonLines, bytes, fields, {}, 0);
  });

  test("yields columns of quoted CRLF CSV, and gives up its dictionary for a field of many values", () => {
    const bytes = lines(60_000, (n) =>
      n === 0 ? '"a","unused","b"\r' : `"id ${n}","say ""hi"",\r\nthere","${n % 7}"\r`,
    );
    const batches = [...batchesIn(csv, bytes, { fields: { a: true, b: true } })];
    expect(batches.slice(2).filter(({ values }) => !(values instanceof Column))).toEqual([]);
    expect(batches.flatMap(recordsOf).at(-1)).toEqual({ a: "id 59999", b: "2" });
    compare(csv, bytes, { a: true, b: true }, {}, 0);
  });

  test("yields columns of a field that is only compared, and drops the rows that it rules out", () => {
    const bytes = lines(20_000, (n) => JSON.stringify({ user: { plan: ["pro", "free", "", null][n % 4] }, n }));
    const fields = { user: { plan: {} }, n: true };
    const filter = { is: "oneOf", path: ["user", "plan"], values: ["pro"] };
    const { values } = [...batchesIn(jsonLines, bytes, { fields, filter })].at(-1);
    expect(values).toBeInstanceOf(Column);
    expect(new Set(recordsOf({ values }).map(({ user }) => user.plan))).toEqual(new Set(["pro", null]));
    compare(jsonLines, bytes, fields, { filter }, 0);
  });

  test("is given up where the library does most of the work", () => {
    const bytes = lines(20_000, (n) => JSON.stringify({ unused: 1, a: Array(50).fill(n) }));
    expect(scannedShare(jsonLines, bytes, { a: true })).toBeLessThan(0.2);
  });

  test("is not made for a small file, but for many of them", () => {
    const bytes = lines(100, (n) => JSON.stringify({ a: n, unused: "some text" }));
    const lastOf = () => outcomeOf(jsonLines, bytes, { fields: { a: true }, folder: "/small" }).records.at(-1);
    expect(lastOf()).toEqual({ a: 99, unused: "some text" });
    expect(Array.from({ length: 20 }, lastOf).at(-1)).toEqual({ a: 99 });
  });
});
