import { expect, test } from "bun:test";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { failureReport } from "@hibana/ui";
import { createContext, TaskContext } from "hibana";
import { failure } from "../support/files.ts";
import { crawl, getJson } from "../support/programs.ts";

const live = (conf = {}, more = {}) =>
  createContext({
    master: "local[1]",
    conf: { "ui.enabled": true, "ui.port": 0, "eventLog.enabled": false, ...conf },
    ...more,
  });
const api = (sc, path) => getJson(sc.uiUrl, `/apps/${sc.applicationId}${path}`);
const page = async (sc, path) => (await fetch(`${sc.uiUrl}/apps/${sc.applicationId}${path}`)).text();
const LINES = readFileSync(import.meta.path, "utf8").split("\n");
const siteOf = (mark) => `test/ui/causes.test.ts:${LINES.findIndex((line) => line.endsWith(`// ${mark}`)) + 1}`;

test("the fatal error comes first with its cause and line, after any number of harmless ones", async () => {
  await using sc = await live({ "scheduler.mode": "FIFO" });
  const flaky = (n) => {
    const { attemptNumber } = TaskContext.get();
    if (n === 0 && attemptNumber === 0) throw new Error("no luck"); // harmless
    if (n < 30 && attemptNumber === 0) throw new Error(`blip ${n}`);
    if (n === 39) throw new Error("no luck", { cause: new TypeError("the root") }); // fatal
  };
  const error = await failure(sc.range(0, 40, 1, 40).map(flaky).count());
  const { failures, findings, tasks } = await api(sc, "/stages/0?sort=attempt");
  expect(failures).toHaveLength(21);
  expect(failures.slice(0, 2)).toMatchObject([
    { site: siteOf("fatal"), count: 4, cause: { message: "the root" }, task: { partition: 39, attemptNumber: 3 } },
    { site: siteOf("harmless"), count: 1, message: "no luck" },
  ]);
  expect(tasks.rows[0].failure.site).toBe(siteOf("fatal"));
  const first = {
    kind: "failure",
    text: expect.stringContaining("Partition 39"),
    advice: expect.stringContaining(siteOf("fatal")),
  };
  const [job, jobs] = [await api(sc, "/jobs/0"), await api(sc, "/jobs")];
  expect([findings[0], job.findings[0], jobs.findings[0]]).toMatchObject([first, first, first]);
  expect([job.job.report, jobs.actions]).toEqual([failureReport(error), []]);
  expect(await page(sc, "/stages/0")).toMatch(/Caused by TypeError: the root.*10 more attempts failed in other ways/s);
});

test("an action that never became a job is listed with its error", async () => {
  await using sc = await live();
  const error = await failure(sc.textFile("/no/such/input").count()); // missing
  expect(await api(sc, "/jobs")).toMatchObject({
    jobs: { total: 0 },
    actions: [{ operation: "count", callSite: siteOf("missing"), status: "failed", report: failureReport(error) }],
  });
});

test("an action that a function returns keeps its line", async () => {
  await using sc = await live();
  const arrow = (rdd) => rdd.count(); // arrow
  function block(rdd) {
    return rdd ? rdd.sum() : rdd?.first(); // block
  }
  const owner = {
    total: (rdd) => rdd.collect(), // member
  };
  for (const act of [arrow, block, owner.total]) await act(sc.range(3));
  const { jobs } = await api(sc, "/jobs");
  expect(jobs.rows.map(({ callSite }) => callSite)).toEqual(["member", "block", "arrow"].map(siteOf));
});

test("a method that calls itself keeps its tail calls", () => {
  const chain = { down: (n) => (n === 0 ? "end" : chain.down(n - 1)) };
  expect(chain.down(1_000_000)).toBe("end");
});

test("no name shows a password, and an ordinary variable hides no word", async () => {
  const url = ["postgres://me:op/en", "sesame@db"].join("@");
  await using sc = await live({ "executorEnv.NODE_ENV": "production", "scheduler.mode": "FAIR" }, { appName: url });
  const named = sc.range(3).setName(`production ${url}`).cache();
  await sc.withPool(url, () => sc.withJobGroup(url, () => named.count()));
  const pages = [...(await crawl(sc.uiUrl, `/apps/${sc.applicationId}/jobs`)).values()].join();
  expect(pages).not.toMatch(/op\/en|sesame/);
  expect((await api(sc, "/storage")).datasets[0].name).toBe("production postgres://(hidden)@db");
});

test("uneven cached partitions are skew, and unnamed datasets of one line can be told apart", async () => {
  await using sc = await live();
  const spread = (n) => Array.from({ length: n === 3 ? 50_000 : 10 }, (_, index) => index);
  const [uneven, other] = [0, 1].map(() => sc.range(0, 5, 1, 5).flatMap(spread).cache());
  for (const rdd of [uneven, other, uneven.map((n) => n + 1)]) await rdd.sum();
  expect((await api(sc, "/stages/2")).findings).toMatchObject([
    { kind: "skew", text: expect.stringContaining("Partition 3"), advice: expect.stringContaining("cached") },
  ]);
  const storage = await page(sc, "/storage");
  for (const { id } of [uneven, other]) expect(storage.split(`<b>flatMap [${id}]</b>`)).toHaveLength(3);
});

test("a pool counts the pools inside it, and a job outlives its stages with its counts", async () => {
  const pools = { batch: { pools: { etl: {}, reports: {} } } };
  await using sc = await live({ "scheduler.pools": pools, "ui.retainedStages": 2 });
  await sc.range(0, 6, 1, 3).repartition(2).count();
  for (const pool of ["etl", "reports"]) await sc.withPool(pool, () => sc.range(3).count());
  expect((await api(sc, "/pools")).pools).toContainEqual(expect.objectContaining({ name: "batch", stages: 2 }));
  expect((await api(sc, "/jobs")).jobs.rows.at(-1)).toMatchObject({ id: 0, tasks: { succeeded: 5 }, numTasks: 5 });
});

test("executor.plugins names its plugins, and not their options", async () => {
  const hashShuffle = { module: import.meta.resolve("@hibana/shuffle"), export: "hashShuffleLayer" };
  const shuffleManager = { ...hashShuffle, options: { password: "open-sesame" } };
  await using sc = await live({}, { plugins: { shuffleManager } });
  const { value } = (await api(sc, "/config")).written.find(({ key }) => key === "executor.plugins");
  expect(value).toBe(`shuffleManager: ${hashShuffle.export} of ${hashShuffle.module}`);
});

test("a stage's page says which fields it reads and how many rows it skips", async () => {
  await using sc = await live();
  const dir = mkdtempSync(join(tmpdir(), "hibana-causes-"));
  const rows = sc.range(0, 40, 1, 4).map((id) => ({ id, price: id / 2, note: "unused" }));
  await rows.saveAsParquet(join(dir, "rows"));
  const late = sc.parquet(join(dir, "rows")).filter((row) => row.id >= 30);
  await late.map((row) => row.price).sum();
  rmSync(dir, { recursive: true });
  const text = (await page(sc, "/stages/1")).replace(/<[^>]*>/g, " ");
  expect(text).toContain("reads id, price");
  expect(text).toMatch(/Rows skipped\s+30\b/);
});
