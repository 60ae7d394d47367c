import { expect, test } from "bun:test";
import { cpSync, existsSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { CLI, crawl, getJson, RUNTIMES, until, usePrograms } from "../support/programs.ts";

const place = usePrograms();
const bun = RUNTIMES.Bun;

function job(body, conf = {}) {
  return `import { createContext } from "hibana";
    const sc = await createContext({ master: "local[2]", appName: process.argv[2], conf: ${JSON.stringify(conf)} });
    ${body}`;
}
const COUNT = "console.log(await sc.range(0, 100, 1, 5).count());";
const inbox = (dir) => readdirSync(join(dir, "history/inbox")).map((name) => join(dir, "history/inbox", name));

test("applications on every runtime record at once, while two servers store what they write", async () => {
  const { run, serveHistory } = place({ "job.ts": job(COUNT), "exits.ts": job(`${COUNT} process.exit(0);`) });
  const servers = await Promise.all([serveHistory(), serveHistory(RUNTIMES.Deno)]);
  const runs = Object.entries(RUNTIMES).flatMap(([name, runtime]) =>
    ["job.ts", "exits.ts"].map((file) => run([...runtime, file, `${name} ${file}`])),
  );
  await until(async () => {
    const lists = await Promise.all(servers.map((url) => getJson(url, "/apps")));
    return lists.flat().filter(({ status }) => status === "succeeded").length === 2 * runs.length;
  });
  for (const outcome of await Promise.all(runs)) expect(outcome).toEqual({ code: 0, stdout: "100\n", stderr: "" });
  for (const { id } of await getJson(servers[0], "/apps")) {
    const { tasks } = await getJson(servers[1], `/apps/${id}/stages/0`);
    expect(tasks.rows.map(({ partition }) => partition).sort()).toEqual([0, 1, 2, 3, 4]);
  }
});

test("a killed driver's run can be read, down to the task that it was waiting for", async () => {
  const hang = "await sc.range(0, 4, 1, 4).mapAsync((n) => (n === 2 ? new Promise(() => {}) : n)).count();";
  const { start, serveHistory } = place({ "job.ts": job(hang) });
  const app = start([...bun, "job.ts"]);
  const url = await serveHistory();
  const { id } = await until(async () => (await getJson(url, "/apps")).find(({ tasks }) => tasks.succeeded === 3));
  app.child.kill("SIGKILL");
  await app.ended;
  expect(await getJson(url, "/apps")).toMatchObject([{ status: "lost" }]);
  const { stage, tasks } = await getJson(url, `/apps/${id}/stages/0`);
  expect(stage).toMatchObject({ status: "lost", tasks: { running: 0 } });
  expect(tasks.rows.filter(({ status }) => status === "lost")).toMatchObject([{ partition: 2 }]);
});

test("the oldest runs are dropped with all their rows, and a damaged batch harms no other", async () => {
  const config = 'export default { conf: { "history.fs.cleaner.maxNum": 2 } };';
  const { dir, run, serveHistory } = place({ "job.ts": job(COUNT), "hibana.config.ts": config });
  for (const name of ["first", "second", "third"]) await run([...bun, "job.ts", name]);
  const cut = join(dir, "history/inbox/app-0.0000000001.v1.batch");
  writeFileSync(cut, readFileSync(inbox(dir)[0]));
  truncateSync(cut, 100);
  expect((await getJson(await serveHistory(), "/apps")).map(({ name }) => name)).toEqual(["third", "second"]);
  const sqlite = new DatabaseSync(join(dir, "history/history.db"));
  for (const table of ["entries", "task_chunks"]) {
    expect(sqlite.prepare(`select count(distinct app_id) as runs from ${table}`).get().runs).toBe(2);
  }
  sqlite.close();
  expect(inbox(dir)).toEqual([]);
});

async function crowd({ dir, run }, copies = 200) {
  await run([...bun, "job.ts"]);
  const [path] = inbox(dir);
  for (let copy = 0; copy < copies; copy++) writeFileSync(path.replace("app-", `app-${copy}`), readFileSync(path));
}

test.each([
  ["with many batches, on Bun", "Bun", 100, COUNT, {}],
  ["with many batches, on Deno", "Deno", 100, COUNT, {}],
  ["by exiting at once", "Bun", 200, "console.log(100); process.exit(0);", {}],
  ["with too many bytes", "Bun", 30, COUNT, { "history.store.maxDiskUsage": "1m" }],
])("short runs alone cannot fill the inbox %s", async (_, runtime, copies, body, conf) => {
  const folder = place({ "job.ts": job(body, conf) });
  await crowd(folder, copies);
  expect(await folder.run([...RUNTIMES[runtime], "job.ts"])).toEqual({ code: 0, stdout: "100\n", stderr: "" });
  expect(inbox(folder.dir).length).toBeLessThan(30);
  expect(await getJson(await folder.serveHistory(), "/apps")).toHaveLength(2);
});

test("a history that cannot be written never fails a job, and only who asked for it is told", async () => {
  const { run } = place({
    history: "a file",
    "job.ts": job(COUNT),
    "asks.ts": job(COUNT, { "eventLog.dir": "history" }),
  });
  expect(await run([...bun, "job.ts"])).toEqual({ code: 0, stdout: "100\n", stderr: "" });
  const stderr = expect.stringMatching(/^hibana: the history in .* cannot be written, and jobs go on: .*\n$/);
  expect(await run([...bun, "asks.ts"])).toEqual({ code: 0, stdout: "100\n", stderr });
});

test("a database from a later version is left alone, by jobs and by the server", async () => {
  const folder = place({ "job.ts": job(COUNT) });
  await crowd(folder);
  const sqlite = new DatabaseSync(join(folder.dir, "history/history.db"));
  sqlite.exec("pragma user_version = 999");
  sqlite.close();
  const waiting = inbox(folder.dir);
  expect(await folder.run([...bun, "job.ts"])).toEqual({ code: 0, stdout: "100\n", stderr: "" });
  expect(await folder.run([...bun, CLI, "history"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("newer version"),
  });
  expect(inbox(folder.dir)).toEqual(waiting);
});

test("with eventLog.enabled off, nothing is written", async () => {
  const { dir, run } = place({ "job.ts": job(COUNT, { "eventLog.enabled": false }) });
  expect((await run([...bun, "job.ts"])).stdout).toBe("100\n");
  expect(existsSync(join(dir, "history"))).toBe(false);
});

test("runs are filtered by status and by name", async () => {
  const { run, serveHistory } = place({ "throws.ts": job('throw new Error("own");'), "job.ts": job("") });
  const runs = [
    ["throws.ts", "Nightly"],
    ["job.ts", "nightly too"],
    ["job.ts", "hourly"],
  ];
  await Promise.all(runs.map((words) => run([...bun, ...words])));
  const url = await serveHistory();
  const names = async (query) => (await getJson(url, `/apps?${query}`)).map(({ name }) => name).sort();
  expect(await Promise.all(["name=NIGHT", "status=succeeded", "status=failed&name=hour"].map(names))).toEqual([
    ["Nightly", "nightly too"],
    ["hourly", "nightly too"],
    [],
  ]);
});

// Two runs of test/browser/sample-app.ts: one in the database, and one still in the inbox. Never write it again.
test("a history in format 1 opens", async () => {
  const config = 'export default { conf: { "history.fs.cleaner.maxAge": "100000d" } };';
  const { dir, serveHistory } = place({ "hibana.config.ts": config });
  cpSync(join(import.meta.dirname, "../fixtures/history-v1"), join(dir, "history"), { recursive: true });
  const url = await serveHistory();
  const apps = await getJson(url, "/apps");
  expect(apps.map(({ runtime, status }) => [runtime, status])).toEqual([
    ["Deno 2.9.6", "failed"],
    ["Bun 1.5.0", "failed"],
  ]);
  for (const { id } of apps) {
    const api = (path) => getJson(url, `/apps/${id}/${path}`);
    expect((await api("stages/3?sort=shuffleReadRecords")).tasks.rows[0]).toMatchObject({
      ...{ partition: 13, attempt: 0, status: "succeeded", speculative: false },
      ...{ shuffleReadRecords: 636_278, inputRecords: 0, spilledBytes: 0 },
    });
    expect((await api("stages/5?sort=attempt")).tasks.rows[0]).toMatchObject({
      ...{ partition: 2, attempt: 3, status: "failed" },
      failure: { name: "RangeError", site: "test/browser/sample-app.ts:32" },
    });
    expect((await api("jobs")).findings[0]).toMatchObject({ kind: "failure", stage: "5.0" });
    expect((await api("storage")).datasets).toMatchObject([{ name: "customers", cachedPartitions: 4 }]);
    expect((await api("config")).defaults).toContainEqual(
      expect.objectContaining({ key: "task.maxFailures", value: "4" }),
    );
  }
  const pages = [...(await crawl(url, "/"))].filter(([path]) => path.startsWith("/apps/"));
  expect(pages).toHaveLength(34);
  expect(pages.filter(([, page]) => /undefined|NaN/.test(page)).map(([path]) => path)).toEqual([]);
});
