import { describe, expect, test } from "bun:test";
import { mkdirSync } from "node:fs";
import { nanosOf } from "@hibana/records";
import Big from "big.js";
import dayjs from "dayjs";
import Decimal from "decimal.js";
import { DateTime } from "luxon";
import { useDuckDb } from "../support/duckdb.ts";
import { messageOf, useFiles } from "../support/files.ts";

const t = useFiles();
const { query } = await useDuckDb();
await query("SET threads = 1");

/** A folder with one file of DuckDB's for each query. */
async function written(...selects) {
  const dir = `${t.folder()}/table`;
  mkdirSync(dir);
  for (const [index, select] of selects.entries()) await query(`COPY (${select}) TO '${dir}/${index}.parquet'`);
  return dir;
}

async function saved(rdd, options) {
  const out = `${t.folder()}/out`;
  await rdd.saveAsParquet(out, options);
  return out;
}

const asText = (dir) => query(`SELECT COLUMNS(*)::VARCHAR FROM '${dir}/*.parquet'`);

async function typesIn(dir) {
  const columns = await query(`DESCRIBE FROM '${dir}/*.parquet'`);
  return Object.fromEntries(columns.map((column) => [column.column_name, column.column_type]));
}

describe("decimals", () => {
  const column = async (type, texts, options) => {
    const dir = await written(`SELECT unnest([${texts.map((text) => `'${text}'`)}])::${type} AS amount`);
    return t.sc.parquet(dir, options).map((row) => row.amount);
  };

  test.each(["DECIMAL(5,2)", "DECIMAL(18,2)", "DECIMAL(18,15)", "DECIMAL(38,2)", "DECIMAL(38,18)", "DECIMAL(38,30)"])(
    "of %s are numbers",
    async (type) => {
      const amounts = await column(type, ["9.50", "100.00", "-20.25", "0.07", "0"]);
      expect(await amounts.collect()).toEqual([9.5, 100, -20.25, 0.07, 0]);
      expect(await amounts.max()).toBe(100);
    },
  );

  test("may have 17 digits, if a number prints them", async () => {
    const texts = ["0.30000000000000004", "9007199254740992", "100000000000000000000"];
    expect(await (await column("DECIMAL(38,17)", texts)).collect()).toEqual(texts.map(Number));
  });

  test.each([
    ["DECIMAL(18,2)", "1234567890123456.78"],
    ["DECIMAL(18,0)", "-9007199254740993"],
    ["DECIMAL(38,20)", "0.10000000000000000001"],
  ])("of %s refuse to round %s", async (type, text) => {
    const message = await messageOf((await column(type, [text])).collect());
    expect(message).toContain(`"amount" holds ${text}`);
    expect(message).toContain('decimals: "string"');
    expect(await (await column(type, [text], { decimals: "string" })).collect()).toEqual([text]);
  });
});

describe("timestamps", () => {
  const times = ["00.000000002", "00.000000001", "00", "00.000000001", "01.0005"];
  const select = `SELECT unnest([${times.map((time) => `TIMESTAMP_NS '1969-12-31 23:59:${time}'`)}]) AS "at"`;

  test("are Dates, and keep their further digits through a shuffle, a sort, equality and a save", async () => {
    const dir = await written(select);
    const distinct = t.sc
      .parquet(dir)
      .distinct(3)
      .sortBy((row) => row.at);
    const dates = await distinct.map((row) => row.at).collect();
    expect(dates).toEqual([-60_000, -60_000, -60_000, -59_000].map((millis) => new Date(millis)));
    expect(dates.map(nanosOf)).toEqual([0, 1, 2, 500_000]);
    const expected = await query(`SELECT "at"::VARCHAR AS "at" FROM (SELECT DISTINCT * FROM (${select}) ORDER BY 1)`);
    expect(await asText(await saved(distinct))).toEqual(expected);
  });

  test("under a new name take the unit that their digits need", async () => {
    const renamed = t.sc.parquet(await written(select)).map((row) => ({ when: row.at }));
    const out = await saved(renamed);
    expect(await t.sc.parquetSchema(out)).toEqual({ when: "timestamp(ns)" });
    expect((await t.sc.parquet(out).collect()).map((row) => nanosOf(row.when))).toEqual([2, 1, 0, 1, 500_000]);
  });

  test("that are infinite sort at the ends, and stay infinite in a copy", async () => {
    const dir = await written(`SELECT x::TIMESTAMP AS t, x::DATE AS d FROM unnest(['infinity', '-infinity']) AS v(x)`);
    const [last, first] = [new Date(8.64e15), new Date(-8.64e15)];
    expect(await t.sc.parquet(dir).collect()).toEqual([
      { t: last, d: last },
      { t: first, d: first },
    ]);
    expect(await asText(await saved(t.sc.parquet(dir)))).toEqual(await asText(dir));
  });

  test("past the range of a Date need text", async () => {
    const dir = await written("SELECT TIMESTAMP '290000-12-30 23:00:00' AS t");
    expect(await messageOf(t.sc.parquet(dir).collect())).toContain('timestamps: "string"');
    const texts = t.sc.parquet(dir, { timestamps: "string" });
    expect(await texts.collect()).toEqual([{ t: "+290000-12-30T23:00:00.000Z" }]);
    expect(await asText(await saved(texts))).toEqual(await asText(dir));
  });
});

describe("a field that keeps its name", () => {
  const columns = {
    tiny: ["(-128)::TINYINT", "int8"],
    small: ["65535::USMALLINT", "uint16"],
    plain: ["7::INT", "int32"],
    unsigned: ["4294967295::UINTEGER", "uint32"],
    huge: ["18446744073709551615::UBIGINT", "uint64"],
    single: ["0.1::FLOAT", "float"],
    price: ["9.50::DECIMAL(10,2)", "decimal(10,2)"],
    wide: ["1.5::DECIMAL(38,18)", "decimal(38,18)"],
    day: ["DATE '2024-02-29'", "date"],
    local: ["TIMESTAMP '2024-01-01 12:00:00.000001'", "timestamp_ntz"],
    coarse: ["TIMESTAMP_MS '2024-01-01 12:00:00.001'", "timestamp_ntz(ms)"],
    fine: ["TIMESTAMP_NS '2024-01-01 12:00:00'", "timestamp_ntz(ns)"],
    instant: ["TIMESTAMPTZ '2024-01-01 12:00:00Z'", "timestamp"],
    clock: ["TIME '12:00:00.5'", "time_ntz"],
    span: ["INTERVAL '1 month 2 days 3 seconds'", "interval"],
    id: ["UUID '00112233-4455-6677-8899-aabbccddeeff'", "uuid"],
    doc: [`'{"a": 1}'::JSON`, "json"],
    none: ["NULL::DECIMAL(5,1)[]", ["decimal(5,1)"]],
    nested: [
      "{days: [DATE '2024-01-02'], costs: MAP {1::SMALLINT: 1.5::DECIMAL(4,2)}}",
      { days: ["date"], costs: ["int16", "decimal(4,2)"] },
    ],
  };
  const entries = Object.entries(columns);
  const select = `SELECT ${entries.map(([name, [sql]]) => `${sql} AS "${name}"`)} UNION ALL SELECT ${entries.map(() => "NULL")}`;
  const schema = Object.fromEntries(entries.map(([name, [, type]]) => [name, type]));

  test.each([
    ["a copy", (rdd) => rdd],
    ["a map and a shuffle", (rdd) => rdd.map((row) => ({ ...row })).sortBy((row) => row.plain === null, true, 2)],
    ["a checkpoint", (rdd) => rdd.map((row) => row).localCheckpoint()],
  ])("keeps its type through %s", async (_, through) => {
    const dir = await written(select);
    for (const options of [{}, { decimals: "string", timestamps: "string" }]) {
      const rdd = through(t.sc.parquet(dir, options));
      await rdd.count();
      const out = await saved(rdd);
      expect(await typesIn(out)).toEqual(await typesIn(dir));
      expect(await asText(out)).toEqual(await asText(dir));
    }
  });

  test("has the type that parquetSchema gives and a save takes", async () => {
    const dir = await written(select);
    expect(await t.sc.parquetSchema(dir)).toEqual(schema);
    const out = await saved(t.sc.parallelize(await t.sc.parquet(dir).collect(), 1), { schema });
    expect([await typesIn(out), await asText(out)]).toEqual([await typesIn(dir), await asText(dir)]);
    expect(await messageOf(t.sc.parquetSchema(t.file("in.parquet", "text")))).toContain("no readable Parquet file");
  });

  test("keeps it in an append, whatever the records came from", async () => {
    const dir = await written(`SELECT * REPLACE (huge // 2::UBIGINT AS huge) FROM (${select})`);
    const [types, rows] = [await typesIn(dir), await asText(dir)];
    await t.sc.parallelize(await t.sc.parquet(dir).collect(), 1).saveAsParquet(dir, { mode: "append" });
    expect(
      await query(
        `SELECT DISTINCT count(*) AS n FROM parquet_schema('${dir}/*.parquet') GROUP BY name = 'local', logical_type HAVING name = 'local'`,
      ),
    ).toEqual([{ n: 2n }]);
    expect([await typesIn(dir), await asText(dir)]).toEqual([types, [...rows, ...rows]]);
  });

  test("keeps it when no row is left", async () => {
    const dir = await written(select);
    expect(await typesIn(await saved(t.sc.parquet(dir).filter(() => false)))).toEqual(await typesIn(dir));
  });

  test("keeps it at another depth", async () => {
    const moved = t.sc
      .parquet(await written(select))
      .map((row) => ({ days: row.nested?.days, item: { price: row.price } }));
    expect(await t.sc.parquetSchema(await saved(moved))).toEqual({ days: ["date"], item: { price: "decimal(10,2)" } });
  });

  test("loses it only if some value does not fit, and then no value changes", async () => {
    const row =
      "i::INT AS n, 1.25::DECIMAL(4,2) AS price, DATE '2024-01-01' AS day, 0.5::FLOAT AS share, 1::TINYINT AS kept";
    const dir = await written(`SELECT ${row} FROM range(3000) AS v(i)`, `SELECT ${row} FROM range(3000, 3002) AS v(i)`);
    for (const odd of [2999, 3001]) {
      const changed = t.sc
        .parquet(dir)
        .map((r) => (r.n === odd ? { n: 2 ** 31, price: 0.001, day: new Date(1), share: 0.1, kept: 2 } : r));
      const out = await saved(changed);
      expect(await t.sc.parquetSchema(out)).toEqual({
        n: "double",
        price: "double",
        day: "timestamp",
        share: "double",
        kept: "int8",
      });
      expect(await t.sc.parquet(out).collect()).toEqual(await changed.collect());
    }
  });

  test("stays text if it is spelled in another way", async () => {
    const dir = await written("SELECT 1.5::DECIMAL(4,2) AS price", "SELECT 2::DECIMAL(4,2) AS price");
    const texts = t.sc
      .parquet(dir, { decimals: "string" })
      .map(({ price }) => ({ price: price.replace("2.00", "02") }));
    expect(await t.sc.parquet(await saved(texts)).collect()).toEqual([{ price: "1.50" }, { price: "02" }]);
  });
});

describe("files that differ", () => {
  test.each([
    ["1::INT", "2::BIGINT", "int64", [1n, 2n]],
    ["255::UTINYINT", "(-1)::TINYINT", "int16", [255, -1]],
    ["4294967295::UINTEGER", "(-1)::INT", "int64", [4294967295n, -1n]],
    ["0.5::FLOAT", "0.1::DOUBLE", "double", [0.5, 0.1]],
    ["1::BIGINT", "0.1::DOUBLE", "double", [1, 0.1]],
    ["100.5::DECIMAL(4,1)", "0.125::DECIMAL(3,3)", "decimal(6,3)", [100.5, 0.125]],
    ["7::INT", "0.5::DECIMAL(2,1)", "decimal(11,1)", [7, 0.5]],
    ["DATE '1970-01-01'", "TIMESTAMP_MS '1970-01-01 00:00:00.001'", "timestamp_ntz(ms)", [new Date(0), new Date(1)]],
    ["NULL::VARCHAR", "0.1::DOUBLE", "double", [null, 0.1]],
    ["[1::INT]", "NULL::VARCHAR", ["int32"], [[1], null]],
    [
      "[{a: 1::INT}]",
      "[{b: 'x', a: 2::BIGINT}]",
      [{ a: "int64", b: "string" }],
      [[{ a: 1n, b: null }], [{ a: 2n, b: "x" }]],
    ],
  ])("hold %s beside %s as one column", async (first, second, type, values) => {
    const dir = await written(`SELECT ${first} AS x`, `SELECT ${second} AS x`);
    expect(await t.sc.parquetSchema(dir)).toEqual({ x: type });
    expect(await t.sc.parquet(dir).collect()).toStrictEqual(values.map((x) => ({ x })));
  });

  test("give null for a missing column, in one order", async () => {
    const dir = await written("SELECT 1 AS a", "SELECT 'x' AS b, 2 AS a");
    expect(JSON.stringify(await t.sc.parquet(dir).collect())).toBe('[{"a":1,"b":null},{"a":2,"b":"x"}]');
    expect(await t.sc.parquet(dir, { columns: ["b"] }).collect()).toEqual([{ b: null }, { b: "x" }]);
    expect(await messageOf(t.sc.parquet(dir, { columns: ["c"] }).collect())).toContain("Its columns are a, b");
  });

  test("take an append of their own records, with the columns of all", async () => {
    const dir = await written("SELECT 2 ** 0 AS a, 4294967296 AS n, 'x' AS b", "SELECT 2 ** 1 AS a, 1 AS n");
    const rows = await t.sc.parquet(dir).collect();
    await t.sc.parallelize(rows, 1).saveAsParquet(dir, { mode: "append" });
    expect(await t.sc.parquet(dir).collect()).toEqual([...rows, ...rows]);
  });

  test("give decimals as text at one scale", async () => {
    const dir = await written("SELECT 1.5::DECIMAL(4,1) AS x", "SELECT 2 AS x", "SELECT 0.125::DECIMAL(3,3) AS x");
    expect(
      await t.sc
        .parquet(dir, { decimals: "string" })
        .map((row) => row.x)
        .collect(),
    ).toEqual(["1.500", "2.000", "0.125"]);
  });

  test("are refused where no type holds both", async () => {
    const dir = await written("SELECT 1 AS n, {x: 1} AS s", "SELECT 2 AS n, {x: 'one'} AS s");
    expect(await messageOf(t.sc.parquet(dir).collect())).toContain(
      `"s.x" is of type string in ${dir}/1.parquet, but int32`,
    );
    expect(await t.sc.parquet(dir, { columns: ["n"] }).collect()).toEqual([{ n: 1 }, { n: 2 }]);
    const rounded = await written("SELECT 9007199254740993 AS x", "SELECT 0.5::DOUBLE AS x");
    expect(await messageOf(t.sc.parquet(rounded).collect())).toContain('"x" holds 9007199254740993');
  });

  test("include a file that was replaced since the last read", async () => {
    const dir = await written("SELECT 1 AS a");
    expect(await t.sc.parquet(dir).collect()).toEqual([{ a: 1 }]);
    await query(`COPY (SELECT 'x' AS b) TO '${dir}/0.parquet'`);
    expect(await t.sc.parquet(dir).collect()).toEqual([{ b: "x" }]);
  });
});

describe("a variant", () => {
  const object = `{'http.method': 'GET', value: 200, price: 9.50, 'at': TIMESTAMP '2024-01-01 00:00:00.123456', __proto__: [false, NULL], zero: 0}`;
  const others = ["[1, 2]", "0", "''", "false", "12345678901::BIGINT", "'\\xFF'::BLOB", "{other: NULL}"];
  const at = "2024-01-01T00:00:00.123456Z";
  const first = { "http.method": "GET", value: 200, price: 9.5, at, ["__proto__"]: [false, null], zero: 0 };
  const rest = [[1, 2], 0, "", false, 12345678901n, Uint8Array.of(255), { other: null }];
  const values = (dir, options) =>
    t.sc
      .parquet(dir, { timestamps: "string", ...options })
      .map((row) => row.v)
      .collect();

  test.each([1, 20])("keeps every key and digit, in DuckDB's file of %i such objects and in a copy", async (copies) => {
    const all = [...Array(copies).fill(object), ...others, "NULL"];
    const dir = await written(all.map((sql) => `SELECT (${sql})::VARIANT AS v`).join(" UNION ALL "));
    const expected = [...Array(copies).fill(first), ...rest, null];
    expect(await values(dir)).toEqual(expected);
    const out = await saved(t.sc.parquet(dir));
    expect(await values(out)).toEqual(expected);
    expect(
      await query(
        `SELECT v['http.method']::TEXT AS method, v['at']::TIMESTAMPTZ = TIMESTAMPTZ '${at}' AS same FROM '${out}/*.parquet' LIMIT 1`,
      ),
    ).toEqual([{ method: "GET", same: true }]);
  });

  test("does not round a decimal", async () => {
    const dir = await written(
      "SELECT {price: 123456789012345678.91}::VARIANT AS v UNION ALL SELECT 123456789012345678.91::VARIANT",
    );
    expect(await messageOf(values(dir))).toContain('decimals: "string"');
    expect(await values(dir, { decimals: "string" })).toEqual([
      { price: "123456789012345678.91" },
      "123456789012345678.91",
    ]);
  });
});

test("a field keeps its type when a joined table has its name for text", async () => {
  const labels = t.sc.parquet(await written("SELECT i AS id, 'low' AS price, 'mon' AS day FROM range(4) t(i)"));
  const dir = await written(
    "SELECT i AS id, IF(i = 0, NULL, i / 4)::DECIMAL(6,2) AS price, DATE '2026-03-01' AS day FROM range(4) t(i)",
  );
  const sorted = async (folder) => (await asText(folder)).toSorted((a, b) => a.id - b.id);
  const pairs = labels.keyBy(({ id }) => id).join(t.sc.parquet(dir).keyBy(({ id }) => id));
  const out = await saved(pairs.sortByKey(true, 4).map(([, [, sale]]) => sale));
  expect(await typesIn(out)).toEqual(await typesIn(dir));
  expect(await sorted(out)).toEqual(await sorted(dir));
  const texts = await saved(pairs.map(([, [label]]) => label));
  expect(await typesIn(texts)).toEqual({ id: "BIGINT", price: "VARCHAR", day: "VARCHAR" });
});

test("libraries' decimals and times are saved as exact text and timestamps, or as the schema says", async () => {
  const rows = t.sc.range(1).map(() => ({
    price: new Decimal("12345678901234567890.1"),
    small: [new Big("1e-9")],
    seen: dayjs(1500),
    paid: DateTime.fromMillis(2500, { zone: "Asia/Tokyo" }),
    day: Temporal.PlainDate.from("2024-01-02"),
  }));
  const times = { seen: new Date(1500), paid: new Date(2500) };
  const read = async (options) => t.sc.parquet(await saved(rows, options), { decimals: "string" }).collect();
  expect(await read()).toEqual([
    { ...times, price: "12345678901234567890.1", small: ["0.000000001"], day: "2024-01-02" },
  ]);
  const schema = { price: "decimal(30,2)", small: "variant", seen: "timestamp", paid: "timestamp", day: "date" };
  expect(await read({ schema })).toEqual([
    { ...times, price: "12345678901234567890.10", small: ["0.000000001"], day: new Date("2024-01-02") },
  ]);
  expect(await messageOf(saved(rows, { schema: { ...schema, price: "decimal(30,0)" } }))).toContain("cannot hold");
  const out = `${t.folder()}/csv`;
  await rows.map(({ seen }) => ({ seen })).saveAsCsv(out);
  expect(await t.sc.csv(out).collect()).toEqual([{ seen: "1970-01-01T00:00:01.500Z" }]);
  expect(await messageOf(rows.map(({ price }) => price).sum())).toContain("a.plus(b)");
});
