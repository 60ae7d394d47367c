import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { createContext } from "hibana";
import { RUNTIMES, until, usePrograms } from "../../support/programs.ts";
import { failureOf } from "../../support/rdd.ts";
import { closed, connectionsOf, messageOf, named, sc, server, sql, table, upTo, url } from "../rig.ts";
import { PASSWORD } from "../server.ts";

const place = usePrograms();
const numbers = await table("id int", "SELECT generate_series(1, 5000)");

describe("connections", () => {
  test("are bounded by postgres.maxTasks, and closed when the context stops", async () => {
    const copy = await table("id int, tasks int8");
    const context = await createContext({ master: "local[4]", conf: { "postgres.maxTasks": 2 } });
    const copying = "application_name = 'bounded' AND state = 'active' AND query LIKE 'COPY (%'";
    const query = `SELECT id, (SELECT (SELECT count(*) FROM pg_stat_activity WHERE ${copying}) FROM pg_sleep(0.1)) AS tasks FROM ${numbers}`;
    const rows = context.postgres(named("bounded"), { query, partitionColumn: "id", partitions: 6 });
    await rows.saveToPostgres(named("bounded"), copy);
    const [{ count, max }] = await sql(`SELECT count(*)::int, max(tasks)::int FROM ${copy}`);
    expect([count, max <= 2]).toEqual([5000, true]);
    const few = context.postgres(named("bounded"), {
      query: "VALUES (1), (2), (3)",
      partitionColumn: "column1",
      partitions: 3,
    });
    expect(await few.cartesian(few).count()).toBe(9);
    await context.stop();
    await closed("bounded");
  });

  test("are one for any number of RDDs, until those are unreachable", async () => {
    const held = upTo(12).map(() => sc.postgres(named("held"), { table: numbers }));
    await Promise.all(held.map((rdd) => rdd.take(1)));
    await failureOf(sc.postgres(named("held"), { table: "missing" }).count());
    await until(async () => (await connectionsOf("held")).length === 1);
    held.length = 0;
    await until(async () => {
      await sc.range(1).count();
      Bun.gc(true);
      return (await connectionsOf("held")).length === 0;
    });
  });

  test("end their query when the job is cancelled", async () => {
    const slow = sc.postgres(named("slow"), { query: "SELECT pg_sleep(600)::text" });
    const reading = sc.withJobGroup("slow", () => messageOf(slow.collect()));
    const isReading = async () => (await connectionsOf("slow")).some(({ query }) => query.startsWith("COPY"));
    await until(isReading);
    sc.cancelJobGroup("slow");
    expect(await reading).toContain("cancelled");
    await until(async () => !(await isReading()));
  });

  test("that break cost a task a retry, and an RDD its snapshot", async () => {
    await sql("SELECT pg_advisory_lock(7)");
    const query = `SELECT id FROM ${numbers} WHERE id < 4000 OR (SELECT pg_advisory_xact_lock_shared(7)) IS NOT NULL`;
    const rows = sc.postgres(named("broken"), { query });
    const reading = Promise.resolve(rows.map(({ id }) => id).collect());
    const { pid } = await until(async () => (await sql("SELECT pid FROM pg_locks WHERE NOT granted"))[0]);
    await sql("SELECT pg_terminate_backend($1, 60000), pg_advisory_unlock(7)", [pid]);
    expect(await reading).toEqual(upTo(5000));
    await sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'broken'");
    expect(await messageOf(rows.count())).toMatch(/The snapshot of .* is gone/);
    expect(await sc.postgres(named("broken"), { table: numbers }).count()).toBe(5000);
  });

  test("use TLS as libpq would", async () => {
    const query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    const over = (parameters) => sc.postgres(`${url}?${parameters}`, { query }).collect();
    expect(await over("sslmode=require")).toEqual([{ ssl: true }]);
    expect(await over(`sslmode=verify-ca&sslrootcert=${server.certificate}`)).toEqual([{ ssl: true }]);
    expect(await messageOf(over("sslmode=verify-full"))).toMatch(/certificate/);
  });

  test("that fail show no password", async () => {
    for (const [given, message] of [
      [url.replace(/:only.*@/, ":hunter2@"), 'password authentication failed for user "hibana"'],
      [`${url.replace(/:only.*@/, "@")}?password=hunter2`, "password authentication failed"],
      [url.replace(/:only.*@/, ":123/hunter2@"), "percent-encoded"],
      [url.replace(/:only.*@/, ":hunter2#1@"), "percent-encoded"],
      ["host=127.0.0.1 password=hunter2", "expected a URL"],
      [url.replace(/postgres$/, "shop"), 'database "shop" does not exist'],
      [undefined, "expected a URL"],
    ]) {
      for (const work of [sc.postgres(given, { table: numbers }).count(), sc.range(1).saveToPostgres(given, numbers)]) {
        const failure = await failureOf(work);
        expect(failure.message).toContain(message);
        expect(inspect(failure, { depth: 9 })).not.toMatch(/hunter2|only.{1,3}for/);
      }
    }
  });

  test("show no password from a URL in the wrong place", async () => {
    for (const work of [
      sc.postgres(url, url).count(),
      sc.postgres(url, { table: url }).count(),
      sc.postgres(url, { table: { url } }).count(),
      sc.range(1).saveToPostgres(url, url),
      sc.range(1).saveToPostgres(url, numbers, url),
    ]) {
      const failure = await failureOf(work);
      expect(failure.message).toContain("but holds a URL");
      expect(inspect(failure, { depth: 9 })).not.toMatch(/only.{1,3}for/);
    }
  });
});

test.each(Object.keys(RUNTIMES))(
  "on %s, a program copies a table, exits unstopped, and records no password",
  async (runtime) => {
    const copy = await table("id int, text text");
    const folder = place({
      "job.ts": `import { createContext } from "hibana";
      const sc = await createContext({ master: "local[2]" });
      const url = process.env.DATABASE_URL;
      const rows = sc.postgres(url, { table: "${numbers}", partitions: 3 });
      await rows.map(({ id }) => ({ id, text: "é".repeat(id % 999) })).saveToPostgres(url, "${copy}");
      const secure = sc.postgres(url.replace(/:only.*@/, "@") + "&sslmode=require", { table: "${copy}" });
      console.log(await secure.map((row) => row.text.length).sum(), await rows.explain());
      await rows.map(() => ({ id: "bad" })).saveToPostgres(url, "${copy}").catch((error) => console.error(error));`,
    });
    const variables = { DATABASE_URL: named(runtime), PGPASSWORD: PASSWORD };
    const { code, stdout, stderr } = await folder.run([...RUNTIMES[runtime], "job.ts"], "", variables);
    const total = upTo(5000).reduce((sum, id) => sum + (id % 999), 0);
    expect({ code, stdout, stderr }).toEqual({
      code: 0,
      stdout: expect.stringContaining(`${total} (3) postgres`),
      stderr: expect.stringContaining("cannot hold 'bad'"),
    });
    await closed(runtime);
    const files = readdirSync(folder.dir, { recursive: true, withFileTypes: true }).filter(
      (entry) => entry.isFile() && entry.name !== "job.ts",
    );
    const recorded = files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join();
    expect(recorded).toContain("saveToPostgres");
    expect(recorded + stdout + stderr).not.toMatch(/only.{1,3}for/);
  },
);
