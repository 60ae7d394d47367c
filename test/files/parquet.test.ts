import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { useDuckDb } from "../support/duckdb.ts";
import { messageOf, tree, useFiles } from "../support/files.ts";

const t = useFiles();
const { query } = await useDuckDb();
const fixture = (name) => join(import.meta.dir, "../fixtures", `spark-${name}.parquet`);
const save = (records, out, options) => t.sc.parallelize(records, 1).saveAsParquet(out, options);

describe("files that Spark 4.1.2 wrote", () => {
  test.each(["int96", "legacy-layout"])("%s", async (name) => {
    const rest = { times: null, price: null, tags: null };
    expect(await t.sc.parquet(fixture(name), { timestamps: "string" }).collect()).toStrictEqual([
      {
        id: 1,
        at: "2024-02-29T12:00:00.123Z",
        times: ["1970-01-01T00:00:00.000Z", null],
        price: 1.5,
        tags: new Map([["a", [1, 2]]]),
      },
      { id: 2, at: "1969-12-31T23:59:59.999999Z", times: [], price: -0.05, tags: new Map() },
      { id: 3, at: "9999-12-31T23:59:59.999999Z", ...rest },
      { id: 4, at: "0001-01-01T00:00:00.000Z", ...rest },
      { id: 5, at: null, ...rest },
    ]);
  });

  test("with lists of structs in two levels", async () => {
    expect(await t.sc.parquet(fixture("legacy-lists")).collect()).toEqual([
      { two: [{ a: 1, b: "x" }], one: [{ a: 1 }] },
    ]);
  });

  test("with the Julian calendar", async () => {
    const day = new Date("0001-01-01");
    expect(await t.sc.parquet(fixture("julian")).collect()).toEqual([{ at: day, d: day }]);
  });
});

test("a column of only nulls may be compressed with LZ4", async () => {
  const path = join(import.meta.dir, "../fixtures/arrow-lz4-null.parquet");
  expect(await t.sc.parquet(path).collect()).toEqual([{ a: null }]);
});

test("what 0.1.0 saved reads back whole", async () => {
  const path = join(import.meta.dir, "../fixtures/hibana-0.1.0.parquet");
  const first = {
    price: "9.50",
    wide: "12345678901234567890.123456789012345678",
    at: "1969-12-31T23:59:59.999999Z",
    fine: "2024-01-01T00:00:00.000000001Z",
    day: new Date("2024-02-29"),
    none: null,
    user: { tags: [1n, null], empty: {} },
    map: new Map([["é", Uint8Array.of(255)]]),
  };
  const nulls = Object.fromEntries(Object.keys(first).map((name) => [name, null]));
  expect(await t.sc.parquet(path, { decimals: "string", timestamps: "string" }).collect()).toEqual([first, nulls]);
});

test("any changed byte of a saved page is noticed", async () => {
  const out = `${t.folder()}/out`;
  await save([{ n: Math.PI }], out);
  const bytes = readFileSync(`${out}/part-00000.parquet`);
  const start = bytes.indexOf(new Uint8Array(Float64Array.of(Math.PI).buffer));
  for (let at = start; at < start + 8; at++) {
    const flipped = t.file("in.parquet", bytes.with(at, bytes[at] ^ 1));
    expect(await messageOf(t.sc.parquet(flipped).collect())).toContain('a page of "n" fails its checksum');
  }
});

test("two columns of one name are refused, unless they are left out", async () => {
  const out = `${t.folder()}/out`;
  await save([{ first: 1, other: 2, n: 3 }], out);
  const path = t.file(
    "in.parquet",
    Buffer.from(readFileSync(`${out}/part-00000.parquet`, "latin1").replaceAll("other", "first"), "latin1"),
  );
  expect(await messageOf(t.sc.parquet(path).collect())).toContain('has two columns named "first"');
  expect(await t.sc.parquet(path, { columns: ["n"] }).collect()).toEqual([{ n: 3 }]);
});

test.each([
  ["a Delta", "_delta_log/00000000000000000000.json", "day=1"],
  ["an Iceberg", "metadata/00001-a.metadata.json", "data/day=1"],
  ["a Hudi", ".hoodie/hoodie.properties", "2024/01"],
])("%s table is refused, but for a file that is named", async (name, log, folder) => {
  const out = `${t.folder()}/out`;
  await save([{ n: 1 }], out);
  const table = t.folder({ [log]: "{}", [`${folder}/a.parquet`]: readFileSync(`${out}/part-00000.parquet`) });
  for (const path of [table, `${table}/${folder}`, `${table}/**/*.parquet`, `${table}/**/a.parquet`])
    expect(await messageOf(t.sc.parquet(path).count())).toContain(`${table} is ${name} table`);
  expect(await t.sc.parquet(`${table}/${folder}/a.parquet`).count()).toBe(1);
});

test("nested fields may have any name", async () => {
  const out = `${t.folder()}/out`;
  const text = '[{"s":{"__proto__":{"x":1},"a.b":2,"a":{"b":3}},"s.a":[{"\\u0000":4}]}]';
  await t.sc.jsonLines(t.file("in", text.slice(1, -1))).saveAsParquet(out);
  expect(JSON.stringify(await t.sc.parquet(out).collect())).toBe(text);
});

test("any column reads back here and in DuckDB, whose filters trust its statistics", async () => {
  const text = fc.string({ unit: fc.constantFrom("a", "\0", "é", "\uffff", "😀"), maxLength: 20 });
  const kinds = Object.entries({
    string: text,
    double: fc.double(),
    float: fc.float(),
    int32: fc.integer(),
    int64: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
    boolean: fc.boolean(),
    binary: fc.uint8Array({ maxLength: 20 }),
    timestamp: fc.date({ min: new Date("1700-01-01"), max: new Date("2200-01-01"), noInvalidDate: true }),
  });
  const schema = Object.fromEntries(
    kinds.flatMap(([type]) => [
      [type, type],
      [`${type}s`, [type]],
    ]),
  );
  const row = (nullable) =>
    fc.record(
      Object.fromEntries(
        kinds.flatMap(([type, value]) => [
          [type, nullable(value)],
          [`${type}s`, nullable(fc.array(nullable(value), { maxLength: 3 }))],
        ]),
      ),
      { noNullPrototype: true },
    );
  const tables = fc.oneof(
    ...[fc.option, (value) => value].map((nullable) =>
      fc.array(
        row((value) => nullable(value)),
        { minLength: 1 },
      ),
    ),
  );
  const property = fc.asyncProperty(tables, fc.constantFrom(1, 9), async (rows, copies) => {
    const records = Array.from({ length: copies }, () => rows).flat();
    const out = `${t.folder()}/out`;
    await save(records, out, { schema });
    expect(await t.sc.parquet(out).collect()).toEqual(records);
    const plain = (value) =>
      Buffer.isBuffer(value) ? new Uint8Array(value) : Array.isArray(value) ? value.map(plain) : value;
    const theirs = await query(`CREATE OR REPLACE TABLE copy AS FROM '${out}/*.parquet'; FROM copy`);
    expect(theirs.map((record) => Object.values(record).map(plain))).toEqual(records.map(Object.values));
    const missed = kinds.flatMap(([type]) =>
      ["min", "max"].map((end) => {
        const matching = `WHERE "${type}" = (SELECT ${end}("${type}") FROM copy)`;
        return `(SELECT count(*) FROM copy ${matching}) - (SELECT count(*) FROM '${out}/*.parquet' ${matching})`;
      }),
    );
    expect(await query(`SELECT ${missed.join(" + ")} AS missed`)).toEqual([{ missed: 0n }]);
  });
  await fc.assert(property, { seed: 1, numRuns: 20, endOnFailure: true });
});

describe("parts added to an output", () => {
  const schema = { n: "int32", price: "decimal(5,2)", user: { name: "string", tags: ["int64"] } };
  const first = { n: 1, price: 1.5, user: { name: "a", tags: [1n] } };
  async function existing() {
    const out = `${t.folder()}/out`;
    await save([first], out, { schema });
    return out;
  }
  const sorted = (out) =>
    t.sc
      .parquet(out)
      .sortBy(({ n }) => n)
      .collect();

  test("take its columns", async () => {
    const out = await existing();
    await save([{ user: { tags: [2] }, n: 2, price: 3 }, { n: 3 }], out, { mode: "append" });
    expect(await sorted(out)).toEqual([
      first,
      { n: 2, price: 3, user: { name: null, tags: [2n] } },
      { n: 3, price: null, user: null },
    ]);
    const parts = readdirSync(out).filter((name) => name !== "_SUCCESS");
    const [a, b] = await Promise.all(parts.map((name) => query(`DESCRIBE FROM '${out}/${name}'`)));
    expect(b).toEqual(a);
  });

  test.each([
    [{ n: "2" }, undefined, 'column "n" is of type int32, but the new values are string'],
    [{ n: 2 }, { n: "int64" }, 'column "n" is of type int32, but the new values are int64'],
    [{ n: 2 ** 31 }, undefined, "cannot hold 2147483648 exactly"],
    [{ user: { age: 3 } }, undefined, 'no column "user.age"'],
  ])("%p under %p is refused, and changes nothing", async (record, given, message) => {
    const out = await existing();
    const before = tree(out);
    expect(await messageOf(save([record], out, { mode: "append", schema: given }))).toContain(message);
    expect(tree(out)).toEqual(before);
  });

  test("gain a column only from given types", async () => {
    const out = await existing();
    await save([{ n: 2, ok: true }], out, { mode: "append", schema: { n: "int32", ok: "boolean" } });
    expect(await sorted(out)).toEqual([
      { ...first, ok: null },
      { n: 2, price: null, user: null, ok: true },
    ]);
  });

  test("must fit the partition folders that an overwrite keeps, and no others", async () => {
    const out = `${t.folder()}/out`;
    const days = (n, ...names) =>
      save(
        names.map((day) => ({ day, n })),
        out,
        { mode: "overwrite", partitionBy: "day" },
      );
    await days(1, "mon", "tue");
    expect(await messageOf(days("x", "tue"))).toContain(`must fit ${out}/day=mon/`);
    await days("x", "mon", "tue");
    expect(
      await t.sc
        .parquet(out)
        .map(({ n }) => n)
        .collect(),
    ).toEqual(["x", "x"]);
  });

  test("are not put among files of another format", async () => {
    const out = t.folder({ "part-00000.csv": "n\n1\n" });
    expect(await messageOf(save([{ n: 2 }], out, { mode: "append" }))).toContain("not Parquet");
  });
});
