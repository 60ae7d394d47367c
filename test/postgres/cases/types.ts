import { describe, expect, test } from "bun:test";
import Decimal from "decimal.js";
import * as fc from "fast-check";
import { nanosOf, preciseDate } from "hibana/records";
import { dir, messageOf, sc, sql, table, url } from "../rig.ts";

await sql(`CREATE TYPE size AS ENUM ('small', 'large'); CREATE DOMAIN cents AS int NOT NULL CHECK (VALUE >= 0);
  CREATE DOMAIN price AS numeric(6, 2); CREATE TYPE line AS (item text, prices price[], at date)`);

const LAST = 8.64e15;

/** For each type, values as the server spells them and as a program gets them. */
const VALUES = {
  boolean: { true: true, false: false },
  smallint: { "-32768": -32768 },
  integer: { 2147483647: 2147483647 },
  bigint: { "-9223372036854775808": -(2n ** 63n), 7: 7n },
  real: { 0.1: Math.fround(0.1), NaN: Number.NaN },
  "double precision": { "-0": -0, 1e-300: 1e-300, "-Infinity": -Infinity },
  "numeric(14,2)": { "12.30": 12.3, "-0.05": -0.05, "0.00": 0, "999999999999.99": 999999999999.99, NaN: Number.NaN },
  "numeric(3,-2)": { 12300: 12300 },
  numeric: { 10000: 1e4, "0.30000000000000004": 0.1 + 0.2, "1e30": 1e30, "-1.5e-25": -1.5e-25, Infinity: Infinity },
  money: { 12.5: 12.5 },
  "money[]": { "{1.25}": [1.25] },
  text: {
    "": "",
    "Zürich, Київ": "Zürich, Київ",
    "tab\t\\N 'é' \"😀\"\n": "tab\t\\N 'é' \"😀\"\n",
    ["x".repeat(99)]: "x".repeat(99),
  },
  "char(3)": { a: "a  " },
  "varchar(2)": { "😀😀": "😀😀" },
  size: { large: "large" },
  "size[]": { "{small,NULL}": ["small", null] },
  price: { 9.99: 9.99 },
  uuid: { "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11" },
  json: { '{"a":  1}': '{"a":  1}' },
  jsonb: { '{"a":12345678901234567890}': '{"a": 12345678901234567890}' },
  bytea: { "\\x00ff": Uint8Array.of(0, 255) },
  date: { "2027-01-03": new Date("2027-01-03"), "0044-03-15 BC": new Date("-000043-03-15"), infinity: new Date(LAST) },
  timestamp: { "2027-01-03 10:00:00.123456": preciseDate(Date.parse("2027-01-03T10:00:00.123Z"), 456000) },
  timestamptz: {
    "1969-12-31 23:59:59.999999Z": preciseDate(-1, 999000),
    "9999-01-01 02:00+02": new Date("9999-01-01"),
    "-infinity": new Date(-LAST),
  },
  time: { "01:00:00.000001": 3_600_000_001n },
  interval: { "1 year -2 days 00:00:01.0005": { months: 12, days: -2, milliseconds: 1000.5 } },
  "integer[]": {
    "{}": [],
    "{{1,2},{NULL,4}}": [
      [1, 2],
      [null, 4],
    ],
  },
  "public.line": { '(pen,"{1.5,2}",)': { item: "pen", prices: [1.5, 2], at: null } },
  inet: { "10.0.0.0/8": "10.0.0.0/8" },
  "int4range[]": { '{"[1,5)"}': ["[1,5)"] },
  "bit(3)": { 101: "101" },
};

const valuesIn = async (name, options) =>
  (await sc.postgres(url, { table: name, ...options }).collect()).map(({ value }) => value);
const save = (values, name) =>
  sc
    .parallelize(
      values.map((value) => ({ value })),
      1,
    )
    .saveToPostgres(url, name);
const withNanos = (value) => (value instanceof Date ? [value, nanosOf(value)] : value);
const spelled = async (name) => (await sql(`SELECT value::text FROM ${name}`)).map(({ value }) => value);

describe("types", () => {
  test("every one is read as Parquet's would be, and saved as it was", async () => {
    const types = Object.keys(VALUES);
    const columns = types.map((type, index) => `c${index} ${type}`).join();
    const [source, copy] = [await table(columns), await table(columns)];
    const expected = [];
    for (let row = 0; row < 6; row++) {
      const cells = types.map((type) => Object.entries(VALUES[type])[row] ?? [null, null]);
      await sql(
        `INSERT INTO ${source} VALUES (${cells.map((_, index) => `$${index + 1}`)})`,
        cells.map(([text]) => text),
      );
      expected.push(cells.map(([, value]) => withNanos(value)));
    }
    const rows = sc.postgres(url, { table: source });
    expect((await rows.collect()).map((row) => Object.values(row).map(withNanos))).toStrictEqual(expected);
    await rows.saveToPostgres(url, copy);
    expect(await sql(`SELECT t::text FROM ${copy} t`)).toEqual(await sql(`SELECT t::text FROM ${source} t`));
  });

  test("a save to Parquet keeps them", async () => {
    const query =
      "SELECT 1::int2 a, 2 b, 1.5::numeric(9,2) c, '2027-01-03'::date d, now() e, '{1}'::int[] f, NULL::uuid g";
    await sc.postgres(url, { query }).saveAsParquet(`${dir}/typed`);
    const types = { a: "int16", b: "int32", c: "decimal(9,2)", d: "date", e: "timestamp", f: ["int32"], g: "uuid" };
    expect(await sc.parquetSchema(`${dir}/typed`)).toEqual(types);
  });

  test.each([
    ["1 day", "interval"],
    ["-0.000001 sec", { months: "double", days: "double", milliseconds: "double" }],
  ])("a save to Parquet keeps a composite, and an interval of %s", async (text, span) => {
    const pair = await table("n int2, price numeric(5,2)");
    const query = `SELECT id, span, (1, 2.5)::${pair} pair FROM (VALUES (1, interval '1 mon'), (2, '${text}')) v (id, span)`;
    const rows = sc.postgres(url, { query, partitionColumn: "id", partitions: 2 });
    await rows.saveAsParquet(`${dir}/${pair}`);
    const types = { id: "int32", span, pair: { n: "int16", price: "decimal(5,2)" } };
    expect(await sc.parquetSchema(`${dir}/${pair}`)).toEqual(types);
    expect(await sc.parquet(`${dir}/${pair}`).collect()).toEqual(await rows.collect());
  });

  test("no digit is dropped unless that is asked for", async () => {
    for (const [type, text, option, read] of [
      ["numeric", "12345678901234567.890", "decimals", "12345678901234567.890"],
      ["numeric", "1e400", "decimals", `1${"0".repeat(400)}`],
      ["timestamptz", "290000-01-01 00:00:00.000001Z", "timestamps", "+290000-01-01T00:00:00.000001Z"],
    ]) {
      const name = await table(`value ${type}`, `VALUES ('${text}')`);
      expect(await messageOf(valuesIn(name))).toContain(`${option}: "string"`);
      await sc.postgres(url, { table: name, [option]: "string" }).saveToPostgres(url, name);
      expect(await valuesIn(name, { [option]: "string" })).toEqual([read, read]);
    }
    const fine = await table("value timestamptz", "VALUES ('2027-01-03 00:00:00.001999Z')");
    expect((await valuesIn(fine, { timestamps: "date" })).map(withNanos)).toEqual([
      [new Date("2027-01-03T00:00:00.001Z"), 0],
    ]);
  });

  test("random decimals are what the server takes their text for", async () => {
    const decimal = fc.tuple(fc.integer({ min: -1e9, max: 1e9 }), fc.nat(99999), fc.integer({ min: -6, max: 3 }));
    const numbers = (await fc.sample(decimal, { seed: 1, numRuns: 3000 })).map(([a, b, exponent]) =>
      Number(`${a}${b}e${exponent}`),
    );
    for (const type of ["numeric", "numeric(30,6)"]) {
      const name = await table(`value ${type}`);
      await save(numbers, name);
      const wanted = await sql(`SELECT unnest($1::${type}[])::text AS value`, [numbers.map(String)]);
      expect(await spelled(name)).toEqual(wanted.map(({ value }) => value));
      expect(await valuesIn(name)).toEqual(numbers);
    }
  });

  test.each([
    ["numeric(5,2)", ["1.5", 3n, new Decimal("0.25"), "1e2"], ["1.50", "3.00", "0.25", "100.00"]],
    ["bigint", [-(2 ** 53) + 1, 5], ["-9007199254740991", "5"]],
    ["date", ["2027-01-03"], ["03.01.2027"]],
    ["timestamp", ["2027-01-03T01:00:00+01:00"], ["03.01.2027 00:00:00"]],
    ["timestamp", ["2027-01-03 01:00:00-05", "2027-01-03T06:00+0545"], ["03.01.2027 06:00:00", "03.01.2027 00:15:00"]],
    ["jsonb", [{ id: 2n ** 60n }, [1], "null"], ['{"id": 1152921504606846976}', "[1]", "null"]],
    ["text[]", [new Set(["a"])], ["{a}"]],
  ])("a %s also takes other forms of its values", async (type, values, texts) => {
    const name = await table(`value ${type}`);
    await save(values, name);
    expect(await spelled(name)).toEqual(texts);
  });

  test.each([
    ["integer", 1.5],
    ["integer", "7"],
    ["smallint", 32768],
    ["bigint", 2 ** 53],
    ["real", 1e39],
    ["boolean", 1],
    ["numeric(5,2)", 0.1 + 0.2],
    ["numeric(5,2)", 1000],
    ["numeric", "12 apples"],
    ["money", 0.001],
    ["text", "a\0b"],
    ["text", "\ud83d"],
    ["text", { a: 1 }],
    ["character varying(2)", "ab "],
    ["date", new Date("2027-01-03T10:00Z")],
    ["date", "2027-02-30"],
    ["timestamp(0) with time zone", new Date(1)],
    ["timestamp with time zone", new Date(Number.NaN)],
    ["uuid", "7"],
    ["integer[]", [[1], [2, 3]]],
    ["public.line", { iten: "pen" }],
  ])("a %s refuses %p, and names the column", async (type, value) => {
    const name = await table(`value ${type}`);
    const message = await messageOf(save([value], name));
    expect(message).toContain(`The column "value" of the table "${name}" is of type ${type}, which cannot hold`);
  });

  test.each([
    ["integer", "7", "cannot hold '7' exactly. It takes a number, but this is a string."],
    ["text", 7, "cannot hold 7 exactly. It takes a string, but this is a number."],
    ["size", "huge", 'invalid input value for enum size: "huge", in the column value'],
    ["jsonb", "{", "invalid input syntax for type json, in the column value"],
    ["cents", -1, 'violates check constraint "cents_check"'],
    ["inet", "nowhere", 'invalid input syntax for type inet: "nowhere"'],
    ["bit(3)", "1010", "does not match type bit(3)"],
  ])("the server's refusal of a bad %s is passed on", async (type, value, message) => {
    const name = await table(`value ${type}`);
    expect(await messageOf(save([value], name))).toContain(message);
    expect(await spelled(name)).toEqual([]);
  });
});
