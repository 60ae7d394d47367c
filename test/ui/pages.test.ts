import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { once } from "node:events";
import { get } from "node:http";
import { createContext, type HibanaContext } from "hibana";
import { failure } from "../support/files.ts";
import { crawl, getJson } from "../support/programs.ts";

const HOSTILE = `<script>alert("x")</script>\n\\`;
const SECRET = "a-secret-access-key";
const live = (conf = {}, appName = "test") =>
  createContext({
    master: "local[2]",
    appName,
    conf: { "ui.enabled": true, "ui.port": 0, "eventLog.enabled": false, ...conf },
  });
const api = (sc, path) => getJson(sc.uiUrl, `/apps/${sc.applicationId}${path}`);

describe("the live UI", () => {
  let sc: HibanaContext;
  beforeAll(async () => {
    const conf = {
      "s3.secretAccessKey": SECRET,
      "s3.endpoint": "http://me:hunter2@127.0.0.1",
      "scheduler.mode": "FAIR",
    };
    sc = await live(conf, HOSTILE);
    const pairs = sc
      .range(0, 60_000, 1, 6)
      .map((n) => [n % 2 ? n : 0, n])
      .setName(HOSTILE)
      .cache();
    const groups = pairs.groupByKey(8);
    await sc.withPool(HOSTILE, () => sc.withJobGroup(HOSTILE, () => groups.count()));
    const fail = () => {
      throw new Error(`${HOSTILE} ${SECRET}`);
    };
    await failure(groups.map(fail).count());
  });
  afterAll(() => sc.stop());

  test("counts jobs, stages and tasks, and marks skipped stages", async () => {
    const { jobs } = await api(sc, "/jobs");
    expect(jobs.rows).toMatchObject([
      { id: 1, status: "failed", skippedStages: 1, numTasks: 8 },
      { id: 0, status: "succeeded", tasks: { succeeded: 14, running: 0 }, numTasks: 14 },
    ]);
    const { datasets } = await api(sc, "/storage");
    expect(datasets).toMatchObject([{ name: HOSTILE, level: "MEMORY_ONLY", cachedPartitions: 6 }]);
  });

  test("names the skewed partition, and sorts tasks", async () => {
    const { stages } = await api(sc, "/jobs/0");
    const { findings, tasks } = await api(sc, `/stages/${stages[1].key}?sort=shuffleReadRecords`);
    const [largest] = tasks.rows;
    expect(largest.shuffleReadRecords).toBeGreaterThan(30_000);
    expect(findings.find(({ kind }) => kind === "skew")).toMatchObject({ taskId: largest.taskId });
    expect(tasks.rows.reduce((sum, task) => sum + task.shuffleReadRecords, 0)).toBe(60_000);
  });

  test("shows users' text as text, and no secret, on any page that can be reached", async () => {
    const pages = await crawl(sc.uiUrl, `/apps/${sc.applicationId}/jobs`);
    expect(pages.size).toBeGreaterThan(25);
    expect([...pages.values()].join()).not.toMatch(new RegExp(`${SECRET}|hunter2`));
    const markup = [...pages].flatMap(([path, page]) => (path.startsWith("/apps/") ? page : [])).join();
    expect(markup).not.toContain("<script>");
    expect(markup.split("&#60;script&#62;").length).toBeGreaterThan(30);
  });

  test("gives Prometheus metrics", async () => {
    const text = await (await fetch(`${sc.uiUrl}/metrics`)).text();
    const labels = `app_id="${sc.applicationId}",app_name="<script>alert(\\"x\\")</script>\\n\\\\"`;
    expect(text).toContain(`# TYPE hibana_jobs_total counter\nhibana_jobs_total{${labels},status="succeeded"} 1\n`);
    for (const line of text.trimEnd().split("\n")) expect(line).toMatch(/^(# (HELP|TYPE) .+|hibana_\w+\{.*\} [\d.]+)$/);
  });

  test("turns away other host names, writes and bad addresses", async () => {
    const [response] = await once(get(sc.uiUrl, { headers: { host: "localhost.example" } }), "response");
    expect(response.resume().statusCode).toBe(403);
    expect((await fetch(sc.uiUrl, { method: "POST" })).status).toBe(405);
    const statuses = {
      "/jobs/9": 404,
      "/constructor": 404,
      "/jobs/%E0": 400,
      "/stages/0?page=-3&sort=x&from=9e9&task=x": 200,
    };
    for (const [path, status] of Object.entries(statuses)) {
      expect([path, (await fetch(`${sc.uiUrl}/apps/${sc.applicationId}${path}`)).status]).toEqual([path, status]);
    }
  });

  test("takes the next port when its own is in use", async () => {
    const port = Number(new URL(sc.uiUrl).port);
    await using second = await live({ "ui.port": port });
    expect(Number(new URL(second.uiUrl).port)).toBeGreaterThan(port);
  });
});

test("off loopback it needs a token, which it makes up", async () => {
  await using sc = await live({ "ui.host": "0.0.0.0" });
  const { port, searchParams } = new URL(sc.uiUrl);
  const statusWith = async (token) =>
    (await fetch(`http://127.0.0.1:${port}/metrics`, { headers: { authorization: `Bearer ${token}` } })).status;
  expect([await statusWith(""), await statusWith("wrong"), await statusWith(searchParams.get("token"))]).toEqual([
    401, 401, 200,
  ]);
});

test("is off by default, and closes with the context", async () => {
  await using plain = await createContext({ master: "local" });
  expect(plain.uiUrl).toBeUndefined();
  const sc = await live();
  await api(sc, "/jobs");
  await sc.stop();
  expect(await failure(fetch(sc.uiUrl))).toBeInstanceOf(Error);
});

test("forgets the oldest jobs, stages and tasks, and keeps the totals", async () => {
  await using sc = await live({ "ui.retainedJobs": 2, "ui.retainedStages": 3, "ui.retainedTasks": 25 });
  for (let job = 0; job < 5; job++) await sc.range(0, 10, 1, 10).count();
  const { app, jobs } = await api(sc, "/jobs");
  expect([app.jobs.succeeded, app.tasks.succeeded, jobs.rows.map(({ id }) => id)]).toEqual([5, 50, [4, 3]]);
  const { stages } = await api(sc, "/stages");
  expect(stages.rows.map(({ rows, tasks }) => [rows, tasks.succeeded])).toEqual([
    [10, 10],
    [10, 10],
    [0, 10],
  ]);
});

test("a stage's page says how it was adapted", async () => {
  await using sc = await live();
  const clicks = sc.range(0, 60_000, 1, 2).map((n) => [n % 200, n]);
  await clicks.join(sc.parallelize([[7, "Oslo"]])).count();
  const { stages } = await api(sc, "/jobs/1");
  const page = await fetch(`${sc.uiUrl}/apps/${sc.applicationId}/stages/${stages.at(-1).key}`);
  expect(await page.text()).toContain("its right side, of 1 KiB, is broadcast");
});
