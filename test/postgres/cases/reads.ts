import { describe, expect, test } from "bun:test";
import { TaskContext } from "hibana";
import { failureOf } from "../../support/rdd.ts";
import { ascending, messageOf, sc, sql, table, upTo, url } from "../rig.ts";

const idsByPartition = (options) =>
  sc
    .postgres(url, options)
    .map((row) => row.id)
    .glom()
    .collect();

describe("a read's partitions", () => {
  test("are ranges of pages, for a table with no key", async () => {
    const name = await table("id int", "SELECT generate_series(1, 20000)");
    const parts = await idsByPartition({ table: name, partitions: 4 });
    expect(parts.flat()).toEqual(upTo(20000));
    expect(parts.map((ids) => Math.round(ids.length / 1000))).toEqual([5, 5, 5, 5]);
  });

  test("follow the table's size by default", async () => {
    const name = await table("id int, pad text", "SELECT n, repeat('x', 900) FROM generate_series(1, 10000) n");
    expect(await sc.postgres(url, { table: name }).getNumPartitions()).toBe(2);
    expect(
      await sc
        .postgres(url, { table: await table("id int") })
        .glom()
        .collect(),
    ).toEqual([[]]);
  });

  test.each([
    ["with an outlier", "int8", "CASE n WHEN 1 THEN 9e18 ELSE n END"],
    ["that is mostly null", "int", "CASE WHEN n % 10 = 0 THEN n END"],
    ["that is mostly one value", "int", "CASE WHEN n % 10 = 0 THEN n WHEN n % 10 > 1 THEN 700 END"],
    ["that is all null", "int", "NULL::int"],
    ["of text", "text COLLATE unicode", "(ARRAY['it''s', 'Ä', 'a\\', 'Z', NULL])[n % 5 + 1] || n % 50"],
    ["of floats", "float8", "CASE n % 7 WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' ELSE 1 / n::float8 END"],
    ["of times", "timestamptz", "'2027-01-03'::timestamptz + n * interval '1 microsecond'"],
    ["of UUIDs", "uuid", "md5(n::text)::uuid"],
  ])("are even, and hold each row once, by a column %s", async (_, type, value) => {
    const name = await table(`id int, key ${type}`, `SELECT n, ${value} FROM generate_series(1, 2000) n`);
    const parts = await idsByPartition({ table: name, partitionColumn: "key", partitions: 4 });
    expect(parts.map((ids) => ids.length)).toEqual([500, 500, 500, 500]);
    expect(ascending(parts.flat())).toEqual(upTo(2000));
    const ofQuery = await idsByPartition({ query: `SELECT * FROM ${name}`, partitionColumn: "key", partitions: 3 });
    expect(ascending(ofQuery.flat())).toEqual(upTo(2000));
  });

  test("may outnumber the rows", async () => {
    const name = await table("id int", "VALUES (1), (2), (3)");
    for (const partitionColumn of ["id", undefined]) {
      const parts = await idsByPartition({ table: name, partitionColumn, partitions: 5 });
      expect([parts.length, parts.flat()]).toEqual([5, [1, 2, 3]]);
    }
    expect((await idsByPartition({ table: await table("id int"), partitionColumn: "id" })).flat()).toEqual([]);
  });

  test("cover partitioned tables, views, and queries with comments", async () => {
    await sql(`CREATE SCHEMA sales; CREATE TABLE sales.parted (id int) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF sales.parted FOR VALUES FROM (1) TO (500);
      CREATE TABLE high PARTITION OF sales.parted DEFAULT;
      INSERT INTO sales.parted SELECT generate_series(1, 3000); CREATE VIEW seen AS TABLE sales.parted`);
    const sources = [
      { table: "sales.parted" },
      { table: "seen" },
      { query: "TABLE seen -- all" },
      { query: "TABLE seen;\n" },
    ];
    for (const source of sources) {
      for (const partitionColumn of ["id", undefined]) {
        expect(ascending((await idsByPartition({ ...source, partitionColumn, partitions: 3 })).flat())).toEqual(
          upTo(3000),
        );
      }
    }
  });
});

describe("a read's snapshot", () => {
  test("holds for every partition, retry and action, while rows move", async () => {
    const name = await table("id int, cents int", "SELECT n, 1 FROM generate_series(1, 5000) n");
    const rows = sc.postgres(url, { table: name, partitions: 3 });
    const before = sc.postgres(url, { query: `TABLE ${name}`, partitionColumn: "id" });
    await Promise.all([rows.first(), before.first()]);
    await sql(`UPDATE ${name} SET id = 5001 - id, cents = 2; DELETE FROM ${name} WHERE id < 11`);
    await sql(`VACUUM ${name}`);
    const retried = rows.map((row) => (TaskContext.get().attemptNumber === 0 ? JSON.parse("{") : row.id));
    expect(await retried.collect()).toEqual(upTo(5000));
    const cents = (rdd) => rdd.map((row) => row.cents).sum();
    expect([await cents(before), await cents(sc.postgres(url, { table: name }))]).toEqual([5000, 9980]);
  });

  test.each([
    "TRUNCATE $",
    "VACUUM FULL $",
    "ALTER TABLE $ ALTER id TYPE int8",
    "DROP TABLE $; CREATE TABLE $ (id int)",
    "ALTER TABLE $ RENAME TO $_old; ALTER TABLE $_next RENAME TO $",
  ])("takes no lock, and fails where %s would hide rows from it", async (statement) => {
    const name = await table("id int", "SELECT generate_series(1, 10)");
    await sql(`CREATE TABLE ${name}_next (id int)`);
    const rdds = [sc.postgres(url, { table: name }), sc.postgres(url, { query: `SELECT id FROM ${name}` })];
    for (const rdd of rdds) expect(await rdd.count()).toBe(10);
    await sql(statement.replaceAll("$", name));
    for (const rdd of rdds) expect(await messageOf(rdd.count())).toContain(`${name} was truncated, rewritten`);
  });

  test.each([
    "DROP TABLE $.low",
    "ALTER TABLE $.whole DETACH PARTITION $.low",
    "ALTER TABLE $.whole ATTACH PARTITION $.high FOR VALUES IN (2)",
    "CREATE OR REPLACE VIEW $.live AS TABLE $.high",
  ])("fails once %s is committed, and not if it is rolled back", async (statement) => {
    const schema = await table("");
    const run = (text) => sql(text.replaceAll("$", schema));
    await run(`CREATE SCHEMA $; CREATE TABLE $.whole (id int) PARTITION BY LIST (id); CREATE VIEW $.live AS TABLE $.whole;
      CREATE TABLE $.low PARTITION OF $.whole FOR VALUES IN (1); INSERT INTO $.low VALUES (1);
      CREATE TABLE $.high AS SELECT 2 AS id`);
    const rdd = sc.postgres(url, { table: `${schema}.live` });
    expect(await rdd.collect()).toEqual([{ id: 1 }]);
    await run(`BEGIN; ${statement}; ROLLBACK; ANALYZE $.whole; GRANT SELECT ON $.live, $.low TO PUBLIC`);
    expect(await rdd.collect()).toEqual([{ id: 1 }]);
    await run(statement);
    expect(await messageOf(rdd.collect())).toContain("replaced or repartitioned after this RDD took its snapshot");
  });

  test("outlives a new index", async () => {
    const name = await table("id int", "SELECT generate_series(1, 10)");
    const rdd = sc.postgres(url, { table: name });
    await rdd.count();
    await sql(`CREATE INDEX ON ${name} (id)`);
    expect(await rdd.filter((row) => row.id === 3).count()).toBe(1);
  });
});

describe("a read", () => {
  test("streams, so that a few rows of an endless query cost little", async () => {
    const endless = sc.postgres(url, { query: "SELECT generate_series(1, 1e15::int8) AS n" });
    const value = await endless.filter(({ n }) => n % 5000n === 0n).take(2);
    expect(value).toEqual([{ n: 5000n }, { n: 10000n }]);
  });

  test("gives rows of any size, and only the columns that are named", async () => {
    const query = "SELECT n, repeat('é', n) AS text FROM unnest('{1,3000000,2,200000,0}'::int[]) n";
    const lengths = sc.postgres(url, { query }).map((row) => row.text === "é".repeat(row.n) && row.n);
    expect(await lengths.collect()).toEqual([1, 3000000, 2, 200000, 0]);
    expect(await sc.postgres(url, { query, columns: ["n"] }).first()).toEqual({ n: 1 });
  });

  test("names its mistake", async () => {
    await sql("CREATE TABLE customers (id int, name text)");
    const failure = await failureOf(sc.postgres(url, { table: "custmers" }).count());
    expect([failure._tag, failure.message]).toEqual([
      "DatabaseError",
      expect.stringMatching(
        /^PostgreSQL at 127.0.0.1:\d+\/postgres: the table "custmers" does not exist. Did you mean "customers"\?$/,
      ),
    ]);
    for (const [options, message] of [
      [{ table: "customers", partitionColumn: "nme" }, 'has no column "nme". Did you mean "name"?'],
      [{ table: "customers", columns: ["birthday"] }, 'has no column "birthday". It has id, name.'],
      [{ query: "SELECT nope FROM customers" }, 'column "nope" does not exist'],
      [{ query: "SELECT id, id FROM customers" }, 'two columns named "id"'],
      [{ query: "SELECT 1 / (n - 5000) FROM generate_series(1, 9999) n" }, "division by zero"],
      [{ query: "SELECT nextval(relname::text) FROM (SELECT 'counter' AS relname) AS s" }, "read-only transaction"],
      [{ query: "SELECT 1) AS q; COMMIT; DROP TABLE customers; SELECT * FROM (SELECT 1" }, "multiple commands"],
      [{ table: "customers", query: "SELECT 1" }, "either a table or a query"],
      [{ table: "customers", partitions: 0 }, "whole number"],
      [{ table: "customers", decimals: "text" }, '"number" or "string"'],
      [{ tabel: "customers" }, 'Did you mean "table"?'],
      [undefined, "expected options"],
    ]) {
      await sql("CREATE SEQUENCE IF NOT EXISTS counter");
      expect(await messageOf(sc.postgres(url, options).collect())).toContain(message);
    }
    const never = sc.postgres(url, { table: "customers" }).filter((row) => row.id === "7");
    expect(await messageOf(never.count())).toContain('"id" is a number in the table "customers"');
  });
});
