import { afterEach, describe, expect, test } from "bun:test";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createContext, TaskContext } from "hibana";
import { destinationContract } from "hibana/testkit";
import pg from "pg";
import { RUNTIMES, until, usePrograms } from "../../support/programs.ts";
import { failureOf, observe } from "../../support/rdd.ts";
import { closed, connectionsOf, messageOf, named, sc, server, sql, stagingTables, table, upTo, url } from "../rig.ts";

const place = usePrograms();
const rowsOf = (name) => sql(`SELECT * FROM ${name} ORDER BY 1, 2`);
const save = (records, name, options) => sc.parallelize(records, 2).saveToPostgres(url, name, options);
// Each half of a partition is more than a task holds back, so that an attempt that fails has sent rows.
const orders = upTo(4000).map((id) => ({ id, item: `item ${id % 3}`.padEnd(800) }));

describe("a save", () => {
  afterEach(async () => expect(await stagingTables()).toEqual([]));

  async function newTable() {
    const name = await table("id int, item text");
    return { save: (rdd) => rdd.saveToPostgres(url, name, { mode: "append" }), read: () => rowsOf(name) };
  }
  const contract = destinationContract(sc, newTable, orders);
  test.each(Object.keys(contract))("keeps the contract: %s", (rule) => contract[rule]());

  test("copies a table, each row once, through speculation and an executor that is killed as it copies", async () => {
    const [source, name] = [await table("id int, item text"), await table("id int, item text")];
    await save(orders, source);
    const conf = { speculation: true, "speculation.quantile": 0.5, "speculation.interval": "10ms" };
    await using cluster = await createContext({ master: "local-cluster[2,1,256]", conf });
    const rows = cluster.postgres(url, { table: source, partitions: 4 });
    const troubled = rows.mapPartitionsWithIndex(async function* (index, items) {
      yield* items;
      const { attemptNumber, signal } = TaskContext.get();
      if (index === 0 && attemptNumber === 0) process.kill(process.pid, "SIGKILL");
      if (index === 3 && attemptNumber === 0) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    });
    const { value, tasks } = await observe(cluster, troubled.saveToPostgres(url, name));
    expect([value.records, value.bytes > 800 * 4000, tasks.length >= 6]).toEqual([4000, true, true]);
    expect(await rowsOf(name)).toEqual(orders);
    const few = cluster.postgres(url, { query: `TABLE ${name}`, partitionColumn: "id", partitions: 2 });
    expect(await few.filter(({ id }) => id < 3).count()).toBe(2);
  });

  test("gives a field that a record lacks its default, and null to one that is null", async () => {
    const name = await table("n int, id int GENERATED ALWAYS AS IDENTITY, note text DEFAULT 'none', other text");
    await save([{ n: 1 }, { note: null, n: 2 }, { n: 3, note: "x", other: "y" }, { n: 4, note: undefined }], name);
    expect((await rowsOf(name)).map(({ note, other }) => [note, other])).toEqual([
      ["none", null],
      [null, null],
      ["x", "y"],
      ["none", null],
    ]);
  });

  test("overwrites at once, even the table that it reads, and keeps its views", async () => {
    const name = await table("id int PRIMARY KEY, item text", "SELECT n, 'old' FROM generate_series(1, 3000) n");
    await sql(`CREATE VIEW overwritten AS TABLE ${name}`);
    const old = sc.postgres(url, { table: name, partitions: 3 });
    await old
      .filter(({ id }) => id <= 2)
      .map(({ id }) => ({ id, item: "new" }))
      .saveToPostgres(url, name, { mode: "overwrite" });
    expect([await rowsOf("overwritten"), await old.count()]).toEqual([
      [
        { id: 1, item: "new" },
        { id: 2, item: "new" },
      ],
      3000,
    ]);
    expect(await messageOf(save([{ id: 5 }, { id: 5 }], name, { mode: "overwrite" }))).toContain(
      "Key (id)=(5) already exists",
    );
    expect(await rowsOf(name)).toHaveLength(2);
    await Promise.all([10, 20, 30].map((id) => save([{ id }, { id: id + 1 }], name, { mode: "overwrite" })));
    expect(await rowsOf(name)).toHaveLength(2);
    await save([], name, { mode: "overwrite" });
    expect(await rowsOf(name)).toEqual([]);
  });

  test("replaces only the rows that are named, whether they get new ones or not", async () => {
    const name = await table(
      "id int, day date",
      "VALUES (1, '2027-01-01'), (2, '2027-01-02'), (3, '2027-01-03'), (4, NULL)",
    );
    const options = {
      mode: "overwrite",
      replace: [{ day: "2027-01-02" }, { day: new Date("2027-01-03") }, { day: null }],
    };
    expect(await messageOf(save([{ id: 9, day: "2027-01-01" }], name, options))).toContain(
      '("day") = (2027-01-01), which is not in replace',
    );
    await save([{ id: 5, day: "2027-01-02" }, { id: 6 }], name, options);
    await save([], name, { mode: "overwrite", replace: [] });
    expect((await rowsOf(name)).map(({ id }) => id)).toEqual([1, 5, 6]);
  });

  test("upserts only the fields that each record has", async () => {
    const name = await table(
      "id int, kind text, a int, b int, c int, d int, PRIMARY KEY (kind, id)",
      "SELECT n, 'k', 0, 0, 0, 0 FROM generate_series(0, 16) n",
    );
    const fieldsOf = (id, other) =>
      Object.fromEntries([..."abcd"].map((field, bit) => [field, id & (1 << bit) ? 1 : other]));
    const changes = Array.from({ length: 16 }, (_, id) => ({ id, kind: "k", ...fieldsOf(id) }));
    for (const _ of upTo(2))
      await save([...changes, { id: 17, kind: "k", a: 1 }], name, { mode: "upsert", key: ["id", "kind"] });
    expect(await rowsOf(name)).toEqual([
      ...Array.from({ length: 17 }, (_, id) => ({ id, kind: "k", ...fieldsOf(id, 0) })),
      { id: 17, kind: "k", ...fieldsOf(1, null) },
    ]);
  });

  test("upserts some fields of a row whose others may not be null", async () => {
    const name = await table("id int PRIMARY KEY, name text NOT NULL, score int", "VALUES (1, 'Ada', 1)");
    const upsert = (...records) => save(records, name, { mode: "upsert", key: "id" });
    await upsert({ id: 1, score: 5 }, { id: 2, name: "Bo" });
    expect(await messageOf(upsert({ id: 1, score: 6 }, { id: 3, score: 6 }))).toContain('null value in column "name"');
    expect(await rowsOf(name)).toEqual([
      { id: 1, name: "Ada", score: 5 },
      { id: 2, name: "Bo", score: null },
    ]);
  });

  test.each([{ mode: "overwrite" }, { mode: "upsert", key: "id" }])(
    "takes back rows with identity and generated columns: %j",
    async (options) => {
      const name = await table(
        "id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED",
        "(n) VALUES (1)",
      );
      const changed = sc.postgres(url, { table: name }).map((row) => ({ ...row, n: 5 }));
      await changed.saveToPostgres(url, name, options);
      expect(await rowsOf(name)).toEqual([{ id: 1, n: 5, twice: 10 }]);
    },
  );

  test("refuses an overwrite that a foreign key would carry to other rows, by any way", async () => {
    await sql(`CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree ON DELETE CASCADE);
      CREATE VIEW roots AS SELECT * FROM tree WHERE parent IS NULL;
      CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE VIEW all_pieces AS TABLE whole;
      CREATE TABLE piece PARTITION OF whole DEFAULT; CREATE TABLE notes (id int REFERENCES piece ON DELETE SET NULL)`);
    for (const [name, replace, dependent] of [
      ["tree", [{ id: 1 }], "tree"],
      ["roots", undefined, "tree"],
      ["whole", undefined, "notes"],
      ["all_pieces", undefined, "notes"],
    ]) {
      const message = await messageOf(save([{ id: 1 }], name, { mode: "overwrite", replace }));
      expect(message).toContain(`would delete or change the rows of ${dependent}`);
    }
    expect((await save([{ id: 1 }], "tree", { mode: "overwrite" })).records).toBe(1);
  });

  test("takes names and values as they are, never as SQL", async () => {
    const [name, column, value] = ['x"; DROP TABLE kept; --.$1', "it's $1 \\", "'); DROP TABLE kept; --\\\n\\.\n"];
    await sql(`CREATE TABLE kept (); CREATE SCHEMA "My Schema";
      CREATE TABLE "My Schema".${pg.escapeIdentifier(name)} (${pg.escapeIdentifier(column)} text UNIQUE, __proto__ int, "${"$"}{x}" int, constructor int)`);
    const records = [JSON.parse('{ "__proto__": 1 }'), {}].map((record, index) => ({
      ...record,
      [column]: value + index,
    }));
    const target = `My Schema.${name}`;
    await save(records, target, { mode: "upsert", key: column });
    await save(records.slice(0, 1), target, { mode: "overwrite", replace: [{ [column]: `${value}0` }] });
    const wanted = `${value}0`;
    const rows = sc.postgres(url, { table: target, partitionColumn: column, partitions: 2 });
    const [found, ...more] = await rows.filter((row) => row["it's $1 \\"] === wanted).collect();
    expect([Object.values(found), more, await rows.count(), await sql("TABLE kept")]).toEqual([
      [wanted, 1, null, null],
      [],
      2,
      [],
    ]);
  });

  test("names its mistake, before any task if it can", async () => {
    await sql(`CREATE TABLE parents (id int PRIMARY KEY, name text NOT NULL DEFAULT '', code text UNIQUE);
      CREATE TABLE children (parent int REFERENCES parents ON DELETE CASCADE)`);
    for (const [name, options, message] of [
      ["parent", {}, 'the table "parent" does not exist. Did you mean "parents"?'],
      ["parents", { mode: "upsert", key: "di" }, 'has no column "di"'],
      ["parents", { mode: "upsert", key: "name" }, 'needs a primary key or a unique index on ("name")'],
      ["parents", { mode: "upsert" }, "must be given together"],
      ["parents", { mode: "overwrite" }, "would delete or change the rows of children"],
      ["parents", { mode: "merge" }, '"append" or "overwrite" or "upsert"'],
      ["children", { mode: "overwrite", replace: [{ parent: "one" }] }, "cannot hold 'one'"],
      ["children", { replace: [] }, 'needs mode "overwrite"'],
      ["children", { stagingSchema: "nowhere" }, 'schema "nowhere" does not exist'],
    ]) {
      const { value, tasks } = await observe(sc, messageOf(save([{ id: 1 }], name, options)));
      expect([value, tasks]).toEqual([expect.stringContaining(message), []]);
    }
    for (const [records, options, message] of [
      [
        [{ id: 1, nmae: "" }],
        {},
        'the field "nmae", but the table "parents" has no such column. It has id, name, code.',
      ],
      [[[1, "a"]], {}, "must be an object of its columns, but a record is [ 1, 'a' ]"],
      [[{ id: 1, name: null }], {}, 'null value in column "name" of relation "parents"'],
      [[{ id: 1 }, { id: 1, name: "a" }], { mode: "upsert", key: "id" }, 'several records have the key ("id") = (1)'],
      [[{ id: 1 }], { mode: "upsert", key: "code" }, "is in the upsert's key, but is undefined"],
    ]) {
      const failure = await failureOf(save(records, "parents", options));
      expect([failure.message, failure.attempts ?? 1]).toEqual([expect.stringContaining(message), 1]);
    }
    expect(await sql("TABLE parents")).toEqual([]);
  });

  test("needs only INSERT, and a schema to stage in", async () => {
    const name = await table("id int");
    await sql(`CREATE ROLE loader LOGIN PASSWORD 'loader'; CREATE SCHEMA scratch AUTHORIZATION loader`);
    const load = (options) =>
      sc.parallelize([{ id: 1 }]).saveToPostgres(url.replace(/hibana:.*@/, "loader:loader@"), name, options);
    expect(await messageOf(load())).toContain("or give a stagingSchema");
    expect(await messageOf(load({ stagingSchema: "scratch" }))).toContain(`permission denied for table ${name}`);
    await sql(`GRANT INSERT ON ${name} TO loader`);
    expect((await load({ stagingSchema: "scratch" })).records).toBe(1);
  });

  test("can be cancelled while it waits to publish", async () => {
    const name = await table("id int, item text", "VALUES (1, 'old')");
    const other = await new pg.Client(url).connect();
    await other.query(`BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; SELECT * FROM ${name} FOR UPDATE`);
    const saving = sc.withJobGroup("waits", () =>
      messageOf(sc.parallelize([{ id: 2 }]).saveToPostgres(named("waits"), name, { mode: "overwrite" })),
    );
    await until(async () => (await connectionsOf("waits")).some(({ query }) => query.includes("SHARE ROW EXCLUSIVE")));
    sc.cancelJobGroup("waits");
    expect(await saving).toContain("cancelled");
    await closed("waits");
    await other.end();
    expect(await rowsOf(name)).toEqual([{ id: 1, item: "old" }]);
  });

  test.each([true, false])("tells whether a COMMIT whose connection broke took effect: %p", async (arrives) => {
    const relay = createServer((near) => {
      const far = connect(server.port, "127.0.0.1");
      for (const socket of [near, far])
        socket.on("error", () => {}).on("close", () => [near, far].map((it) => it.end()));
      far.pipe(near);
      near.on("data", (bytes) => {
        const isCommit = bytes.subarray(5).toString() === "COMMIT\0";
        if (arrives || !isCommit) far.write(bytes);
        if (isCommit) near.destroy();
      });
    });
    await once(relay.listen(0, "127.0.0.1"), "listening");
    const name = await table("id int, item text");
    const saving = sc
      .parallelize([{ id: 1 }])
      .saveToPostgres(url.replace(`:${server.port}`, `:${relay.address().port}`), name);
    expect(
      await saving.then(
        () => true,
        () => false,
      ),
    ).toBe(arrives);
    expect(await rowsOf(name)).toHaveLength(arrives ? 1 : 0);
    relay.close();
  });

  test("drops what a killed driver staged, but not what a live one has", async () => {
    const name = await table("id int, item text");
    const folder = place({
      "job.ts": `import { createContext } from "hibana";
        const sc = await createContext({ master: "local[1]" });
        const stuck = sc.range(1).mapAsync(() => new Promise(() => console.log("staging")));
        await stuck.saveToPostgres(${JSON.stringify(named("killed"))}, "${name}");`,
    });
    const job = folder.start([...RUNTIMES.Bun, "job.ts"]);
    await job.says(/staging/);
    await save([{ id: 1 }], name);
    expect(await stagingTables()).toHaveLength(1);
    job.child.kill("SIGKILL");
    await closed("killed");
    await save([{ id: 2 }], name);
    expect(await rowsOf(name)).toHaveLength(2);
  });
});
