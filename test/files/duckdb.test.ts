import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { preciseDate } from "@hibana/records";
import { Schema } from "effect";
import { useDuckDb } from "../support/duckdb.ts";
import { failure, messageOf, useFiles } from "../support/files.ts";

const t = useFiles();
const { query } = await useDuckDb();

async function copied(select, name, options = "") {
  const path = `${t.folder()}/${name}`;
  await query(`COPY (${select}) TO '${path}' ${options}`);
  return path;
}

async function saved(records, options, parts = 2) {
  const out = `${t.folder()}/out`;
  await t.sc.parallelize(records, parts).saveAsParquet(out, options);
  return out;
}

const texts = ["007", "", 'a,"b"\r\nc', " é😀 ", "tab\t;|"];
const table = texts.map((text, n) => ({ n, text, big: 2n ** 62n + BigInt(n) }));
const TABLE = `SELECT * FROM (VALUES ${table.map(({ n, text, big }) => `(${n}, '${text}', ${big})`)}) AS v(n, text, big)`;

describe.each([undefined, "gzip", "zstd"])("with compression %p", (compression) => {
  test("DuckDB reads our files", async () => {
    const dir = t.folder();
    const rdd = t.sc.parallelize(table, 7);
    await Promise.all([
      rdd.saveAsCsv(`${dir}/c`, { compression }),
      rdd.saveAsJsonLines(`${dir}/j`, { compression }),
      rdd.saveAsParquet(`${dir}/p`, { compression }),
    ]);
    const sources = [
      `read_csv('${dir}/c/part-*', quote = '"', escape = '"', types = {text: 'VARCHAR'}, allow_quoted_nulls = false)`,
      `read_ndjson('${dir}/j/part-*')`,
      `'${dir}/p/*.parquet'`,
    ];
    for (const source of sources)
      expect(await query(`SELECT n::INT AS n, text, big FROM ${source} ORDER BY n`)).toEqual(table);
  });

  test("we read DuckDB's", async () => {
    const extension = { gzip: ".gz", zstd: ".zst" }[compression] ?? "";
    const asText = table.map(({ n, text, big }) => ({ n: String(n), text, big: String(big) }));
    expect(await t.sc.csv(await copied(TABLE, `in.csv${extension}`)).collect()).toEqual(asText);
    expect(await t.sc.jsonLines(await copied(TABLE, `in.jsonl${extension}`, "(FORMAT json)")).collect()).toEqual(table);
    expect(
      await t.sc.parquet(await copied(TABLE, "in.parquet", `(COMPRESSION ${compression ?? "snappy"})`)).collect(),
    ).toEqual(table);
  });
});

test("each reads the other's partition folders", async () => {
  const records = ["a/b", "c d+e", "é%", null].map((key, n) => ({ n, key }));
  const ours = await saved(records, { partitionBy: "key" });
  expect(
    await query(`SELECT n, key FROM read_parquet('${ours}/*/*.parquet', hive_partitioning = true) ORDER BY n`),
  ).toEqual(records);
  const theirs = await copied(`FROM read_parquet('${ours}/*/*.parquet')`, "out", "(FORMAT parquet, PARTITION_BY key)");
  expect(
    await t.sc
      .parquet(theirs)
      .sortBy(({ n }) => n)
      .collect(),
  ).toEqual(records);
  expect(await t.sc.parquet(`${ours}/key=a%2Fb`, { columns: ["key"] }).collect()).toEqual([{ key: "a/b" }]);
});

describe("Parquet", () => {
  const columns = {
    flag: ["true", "boolean", true],
    small: ["-7::INT", "int32", -7],
    big: ["(-9223372036854775808)::BIGINT", "int64", -(2n ** 63n)],
    single: ["1.5::FLOAT", "float", 1.5],
    price: ["-0.05::DECIMAL(10,2)", "decimal(10,2)", "-0.05"],
    wide: [
      "-12345678901234567890.123456789012345678::DECIMAL(38,18)",
      "decimal(38,18)",
      "-12345678901234567890.123456789012345678",
    ],
    bytes: ["'\\xFF\\x00'::BLOB", "binary", Uint8Array.of(255, 0)],
    day: ["DATE '1969-12-31'", "date", new Date("1969-12-31")],
    at: ["TIMESTAMPTZ '2024-02-29 12:00:00.123Z'", "timestamp", new Date("2024-02-29T12:00:00.123Z")],
    micros: ["TIMESTAMPTZ '1969-12-31 23:59:59.999999Z'", "timestamp", preciseDate(-1, 999_000)],
    lists: ["[[1, NULL], [], NULL]", [["int32"]], [[1, null], [], null]],
    map: [
      "MAP {1: [1.50::DECIMAL(4,2)], 2: NULL}",
      ["int32", ["decimal(4,2)"]],
      new Map([
        [1, ["1.50"]],
        [2, null],
      ]),
    ],
    nested: [
      "[{a: NULL::INT, b: {day: DATE '2024-01-02'}}, NULL]",
      [{ a: "int32", b: { day: "date" } }],
      [{ a: null, b: { day: new Date("2024-01-02") } }, null],
    ],
  };
  const pick = (index) =>
    Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, column[index] ?? null]));
  const records = [pick(2), pick(3)];
  const select = `SELECT ${Object.entries(pick(0)).map(([name, sql]) => `${sql} AS "${name}"`)} UNION ALL SELECT ${Object.keys(columns).map(() => "NULL")}`;

  test.each(["V1", "V2"])("every type is read exactly from a %s file", async (version) => {
    expect(
      await t.sc
        .parquet(await copied(select, "in.parquet", `(PARQUET_VERSION ${version})`), { decimals: "string" })
        .collect(),
    ).toStrictEqual(records);
  });

  test("every type is written exactly", async () => {
    const out = await saved(records, { schema: pick(1) });
    expect(await t.sc.parquet(out, { decimals: "string" }).collect()).toStrictEqual(records);
    expect(await query(`(${select}) EXCEPT ALL FROM '${out}/*.parquet'`)).toEqual([]);
  });

  test("timestamps can all have one type", async () => {
    const path = await copied(
      "SELECT unnest([TIMESTAMP_NS '2024-01-01', TIMESTAMP_NS '2024-01-01 00:00:00.000000001']) AS t",
      "in.parquet",
    );
    const read = (timestamps) =>
      t.sc
        .parquet(path, { timestamps })
        .map((row) => row.t)
        .collect();
    expect(await read("string")).toEqual(["2024-01-01T00:00:00.000Z", "2024-01-01T00:00:00.000000001Z"]);
    expect(await read("date")).toEqual([new Date("2024-01-01"), new Date("2024-01-01")]);
  });

  test("a file is split by row group, and only the columns asked for are read", async () => {
    const path = await copied(
      "SELECT range::INT AS n, md5(range::TEXT) AS hash FROM range(40960)",
      "in.parquet",
      "(ROW_GROUP_SIZE 4096)",
    );
    for (const minPartitions of [1, 3, 100]) {
      const parts = await t.sc
        .parquet(path, { minPartitions, columns: ["n"] })
        .glom()
        .collect();
      expect(parts.filter((part) => part.length > 0)).toHaveLength(Math.min(minPartitions, 10));
      expect(parts.flat()).toEqual(Array.from({ length: 40960 }, (_, n) => ({ n })));
    }
    const [{ offset }] = await query(
      `SELECT data_page_offset::INT AS offset FROM parquet_metadata('${path}') WHERE path_in_schema = 'hash' LIMIT 1`,
    );
    const damaged = t.file("in.parquet", readFileSync(path).fill(255, offset, offset + 100));
    expect(await t.sc.parquet(damaged, { columns: ["n"] }).count()).toBe(40960);
    expect(await messageOf(t.sc.parquet(damaged).collect())).toContain(
      `${damaged} is truncated, damaged or not Parquet`,
    );
    expect(await messageOf(t.sc.parquet(path, { columns: ["m"] }).count())).toContain(
      'no column "m". Its columns are n, hash',
    );
    expect(
      await failure(t.sc.parquet(t.file("cut.parquet", readFileSync(path).subarray(0, -1))).count()),
    ).toMatchObject({ attempts: 1 });
  });

  test("parts share one inferred schema, and the dataset is computed once", async () => {
    const out = `${t.folder()}/out`;
    const computed = t.sc.accumulator(0);
    const rdd = t.sc.range(0, 240_000, 1, 2).map((n) => {
      computed.add(1);
      if (n === 110_000) return { n, late: new Date(0), user: { tags: ["a"] }, id: 2n ** 60n };
      return n < 120_000 ? { n, late: null, user: {}, id: 1 } : { n: n + 0.5, constructor: true };
    });
    await rdd.saveAsParquet(out);
    expect(computed.value).toBe(240_000);
    expect(readdirSync(out).sort()).toEqual(["_SUCCESS", "part-00000.parquet", "part-00001.parquet"]);
    const describePart = (index) => query(`DESCRIBE FROM '${out}/part-0000${index}.parquet'`);
    expect(await describePart(1)).toEqual(await describePart(0));
    expect(await t.sc.parquet(out).count()).toBe(240_000);
    expect(
      await t.sc
        .parquet(out)
        .filter(({ n }) => [0, 110_000, 120_000.5].includes(n))
        .collect(),
    ).toEqual([
      { n: 0, late: null, user: { tags: null }, id: 1n, constructor: null },
      { n: 110_000, late: new Date(0), user: { tags: ["a"] }, id: 2n ** 60n, constructor: null },
      { n: 120_000.5, late: null, user: null, id: null, constructor: true },
    ]);
  });

  test("numbers keep their sign of zero, and objects their emptiness", async () => {
    const odd = [0, -0, Number.NaN, -Infinity].flatMap((x) => Array.from({ length: 50 }, () => ({ x, none: {} })));
    expect(await t.sc.parquet(await saved(odd, {}, 1)).collect()).toEqual(odd);
  });

  test("a schema types columns that have no values", async () => {
    const typeOf = async (out) => (await query(`DESCRIBE FROM '${out}/*.parquet'`)).map((column) => column.column_type);
    expect(
      await typeOf(await saved([{ n: null }], { schema: Schema.Struct({ n: Schema.NullOr(Schema.BigIntFromSelf) }) })),
    ).toEqual(["BIGINT"]);
    expect(await typeOf(await saved([], { schema: { n: "int32" } }))).toEqual(["INTEGER"]);
  });

  test.each([
    [[{ a: 1 }, { a: "x" }], undefined, 'column "a" has both double and string values'],
    [[{ a: 2n ** 63n }], undefined, "cannot hold 9223372036854775808n exactly"],
    [[{ a: { b: 1.5 } }], { a: { b: "int32" } }, '"a.b" is of type int32, which cannot hold 1.5'],
    [[{ a: "1.005" }], { a: "decimal(5,2)" }, "cannot hold '1.005' exactly"],
    [[{ a: "2023-02-30" }], { a: "date" }, "cannot hold '2023-02-30' exactly"],
    [[{ a: 1, b: 2 }], { a: "int32" }, 'field "b", which the "schema" lacks'],
    [[{ a: 1 }], { a: "integer" }, "Bad column type 'integer' at schema.a"],
    [[1], undefined, "records must be objects"],
  ])("%p under %p is refused", async (bad, schema, message) => {
    expect(await messageOf(saved(bad, { schema }))).toContain(message);
  });
});
