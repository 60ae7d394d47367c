import { describe, expect, test } from "bun:test";
import { couldPass } from "@hibana/task";
import { Connection } from "../../../packages/postgres/src/connection.ts";
import { Catalog } from "../../../packages/postgres/src/driver/catalog.ts";
import { filterSql } from "../../../packages/postgres/src/driver/filters.ts";
import { sc, sql, table, url } from "../rig.ts";

/** The value of an action, and how many rows the server sent for it. */
async function withRowsSent(action) {
  let sent = 0;
  const stop = sc.addListener((event) => {
    if (event._tag === "TaskEnded") sent += event.metrics?.inputRecords ?? 0;
  });
  return [await action.finally(stop), sent];
}

const TEXTS = ["", "a", "A", "a ", "b", "it's", "\\", "é", "\uffff", "😀", "10"];
const TIMES = [
  "2027-01-03",
  "2027-01-03 00:00:00.0005",
  "2027-01-03 00:00:00.001",
  "1969-12-31 23:59:59.9995",
  "infinity",
  "-infinity",
];
const FLOATS = ["0", "-0", "0.1", "2.5", "-3", "NaN", "Infinity", "-Infinity"];
const ID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";

const COLUMNS = {
  int2: [0, 2, 3, -3],
  int8: [0, 3, "9007199254740992", "9007199254740993", "-9223372036854775808"],
  float4: FLOATS,
  float8: [...FLOATS, "9007199254740992"],
  numeric: FLOATS,
  money: [0, 2.5],
  bool: [true, false],
  "text COLLATE unicode": TEXTS,
  "varchar(9) COLLATE caseless": TEXTS,
  "char(2)": ["a", "A", ""],
  name: ["a", "b"],
  mood: ["b", "a"],
  uuid: [ID, ID.replace("a", "0")],
  inet: ["10.0.0.1"],
  jsonb: ["10", '"a"'],
  date: ["2027-01-03", "2027-01-04", "infinity", "-infinity"],
  timestamp: TIMES,
  timestamptz: TIMES.map((time) => (time.includes(":") ? `${time}Z` : time)),
  time: ["00:00", "00:00:00.000003"],
  "int[]": ["{}", "{3}"],
};

const DAY = Date.parse("2027-01-03");
const CONSTANTS = [
  ...[
    null,
    undefined,
    true,
    false,
    0,
    -0,
    0.1,
    Math.fround(0.1),
    2.5,
    3,
    -3,
    1e5,
    2 ** 53,
    1e300,
    Number.NaN,
    Infinity,
  ],
  ...[3n, 2n ** 53n + 1n, -(2n ** 70n), ...TEXTS, "2.5", "\0", "\ud83d", ID, ID.toUpperCase(), "10.0.0.1/32"],
  ...[DAY, DAY + 0.5, -1, new Date(DAY), new Date(DAY + 1), new Date(-1), new Date(8.64e15), new Date(Number.NaN)],
];

const CONDITIONS = [
  ...CONSTANTS.flatMap((value) => ["<", "<=", ">", ">="].map((is) => ({ is, value }))),
  ...CONSTANTS.flatMap((value) => [[value], [value, "a", 0, 0n]].map((values) => ({ is: "oneOf", values }))),
  ...["null", "number", "string", "date", "object", "bigint"].map((type) => ({ is: "ofType", types: [type] })),
].flatMap((condition) => [false, true].map((not) => ({ ...condition, not, path: ["value"] })));

describe("the planner's query", () => {
  test("has only the columns in use, and the filter, in the table's own order", async () => {
    const name = await table(
      "id int PRIMARY KEY, city text, at timestamptz, huge numeric",
      "SELECT 3001 - n, 'city ' || n % 100, '2027-01-01Z'::timestamptz + n * interval '1 hour', 1e40 + 1 FROM generate_series(1, 3000) n",
    );
    await sql(`ANALYZE ${name}`);
    const rows = sc.postgres(url, { table: name, partitions: 2 });
    const [since, cities] = [new Date("2027-05-01"), new Set(["city 7", "'; --"])];
    const ids = (passes) =>
      withRowsSent(
        rows
          .filter(passes)
          .map((row) => row.id)
          .collect(),
      );
    expect(await ids((row) => row.id < 4)).toEqual([[3, 2, 1], 3]);
    expect(await ids((row) => cities.has(row.city) && row.at >= since)).toEqual([[94], 1]);
    expect(await ids((row) => row.id % 1000 === 0)).toEqual([[3000, 2000, 1000], 3000]);
    const byCity = rows
      .filter((row) => row.id <= 200)
      .keyBy((row) => row.city)
      .mapValues((row) => row.id);
    expect(await byCity.reduceByKey((a, b) => a + b).lookup("city 0")).toEqual([102]);
    expect(await byCity.explain()).toMatch(/reads city, id\n.*\n.*skips rows in the database unless .*"id" <= 200/);
  });

  test("never leaves out a row that JavaScript would let through, for any type and constant", async () => {
    await sql(`CREATE TYPE mood AS ENUM ('b', 'a');
      CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level1', deterministic = false)`);
    const connection = new Connection({ url });
    await connection.open();
    const catalog = new Catalog(connection);
    const leftOut = new Set();
    for (const [type, values] of Object.entries(COLUMNS)) {
      const name = await table(`id serial, value ${type}`);
      await sql(`INSERT INTO ${name} (value) VALUES (NULL), ${values.map((_, index) => `($${index + 1})`)}`, values);
      const columns = await catalog.columns(await catalog.attributes((await catalog.table(name)).oid));
      const asText = /^(numeric|timestamp)/.test(type) ? [{ decimals: "string", timestamps: "string" }] : [];
      for (const conversions of [{}, ...asText]) {
        const rows = await sc.postgres(url, { table: name, ...conversions }).collect();
        const tests = CONDITIONS.map((condition) => filterSql(condition, { columns, isUtf8: true, ...conversions }));
        const distinct = [...new Set(tests)];
        const found = await sql(`SELECT ARRAY[${distinct}] AS passes FROM ${name} ORDER BY id`);
        for (const [index, condition] of CONDITIONS.entries()) {
          const missing = rows.filter((_, row) => !found[row].passes[distinct.indexOf(tests[index])]);
          const lost = missing.filter(({ value }) => couldPass(condition, () => ({ values: [value] })));
          if (lost.length > 0) expect({ type, condition, sql: tests[index], lost }).toBeUndefined();
          if (/[<>]|IN /.test(tests[index]) && missing.some(({ value }) => value !== null))
            leftOut.add(type.split(/\W/)[0]);
        }
      }
    }
    await connection.close();
    expect([...leftOut].join(" ")).toBe(
      "int2 int8 float4 float8 numeric text varchar name mood uuid date timestamp timestamptz",
    );
  });
});
