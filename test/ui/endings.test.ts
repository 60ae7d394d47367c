import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, getJson, RUNTIMES, until, usePrograms } from "../support/programs.ts";

const place = usePrograms();
const SCRIPT = join(import.meta.dirname, "ending-job.ts");
const KILLED = /killed on request/;

const signal = (name) => (run) => process.kill(run.pid, name);
const go = (run) => writeFileSync(`${run.note}.go`, "");
const kill = (id) => async (run) => expect(await run.hibana("kill", run[id])).toMatchObject({ code: 0 });

/**
 * `why` must be in the history and on the master, and with `isPrinted` in the terminal, which is otherwise silent or
 * says `prints`. `on` lists where a row applies: `local`, with a `client` driver, or with one that a worker `hosts`.
 */
const ENDINGS = [
  { way: "succeeds", code: 0, status: "succeeded", on: "local client hosts" },
  { way: "catches", on: "local", code: 0, status: "succeeded" },
  { way: "exits 0", code: 0, status: "succeeded", on: "local client hosts" },
  { way: "exits in a job", on: "local", code: 0, status: "succeeded" },
  { way: "exits 3", on: "local", code: 3, status: "failed", why: /exited with code 3/ },
  { way: "exits 0 natively", on: "local", code: 0, status: "succeeded" },
  { way: "sets a code natively", on: "local", code: 4, status: "failed", why: /exited with code 4/ },
  { way: "sets a code", on: "local", code: 4, status: "failed", why: /exited with code 4/ },
  {
    way: "missing input",
    code: 1,
    status: "failed",
    why: /^FileError: .*no\/such/,
    isPrinted: true,
    on: "local client hosts",
  },
  { way: "existing output", code: 1, status: "failed", why: /^FileError: .*exists/, isPrinted: true },
  { way: "captures", code: 1, status: "failed", why: /^CaptureError: .*weak/, isPrinted: true },
  {
    way: "task fails",
    code: 1,
    status: "failed",
    why: /^TaskFailedError.*Caused by Error: bad cell/s,
    isPrinted: true,
  },
  {
    way: "throws",
    code: 1,
    status: "failed",
    why: /^TypeError: my own mistake at postgres:\/\/\(hidden\)@db\n +at /,
    prints: /my own mistake/,
  },
  {
    way: "rejects",
    on: "local",
    code: 1,
    status: "failed",
    why: /^TypeError: nobody awaits me/,
    prints: /nobody awaits me/,
  },
  {
    way: "reports",
    on: "local",
    code: 2,
    status: "failed",
    why: /code 2.*FileError: .*no\/such/s,
    prints: /^It went wrong/,
  },
  { way: "idle", by: "SIGTERM", act: signal("SIGTERM"), code: 143, status: "killed", why: /SIGTERM/ },
  { way: "in a job", by: "SIGTERM", act: signal("SIGTERM"), code: 143, status: "killed", why: /SIGTERM/ },
  { way: "idle", by: "Ctrl-C", act: signal("SIGINT"), code: 130, status: "cancelled", why: /Ctrl-C/ },
  {
    way: "in a job",
    by: "Ctrl-C",
    act: signal("SIGINT"),
    code: 1,
    status: "cancelled",
    why: /Ctrl-C/,
    isPrinted: true,
  },
  { way: "drains", on: "local", by: "Ctrl-C", act: signal("SIGINT"), code: 0, status: "succeeded" },
  {
    way: "idle",
    by: "SIGKILL",
    act: signal("SIGKILL"),
    code: null,
    status: "lost",
    why: /silent|It ended|ended because/,
    on: "local client hosts",
  },
  {
    way: "in a job",
    by: "hibana kill",
    act: kill("applicationId"),
    code: 1,
    status: "killed",
    why: KILLED,
    prints: KILLED,
    on: "client",
  },
  {
    way: "busy",
    by: "hibana kill",
    act: (run) => kill("applicationId")(run).then(() => go(run)),
    code: 0,
    status: "killed",
    why: KILLED,
    on: "client",
  },
  {
    way: "gets stuck",
    by: "a kill of the driver",
    async act(run) {
      await until(run.inHistory);
      go(run);
      await until(() => existsSync(`${run.note}.stuck`));
      await kill("driverId")(run);
    },
    ...{ status: "killed", why: KILLED, on: "hosts" },
  },
  { way: "idle", by: "a kill of the driver", act: kill("driverId"), status: "killed", why: KILLED, on: "hosts" },
  {
    way: "in a job",
    by: "a kill of the application",
    act: kill("applicationId"),
    status: "killed",
    why: KILLED,
    on: "hosts",
  },
  {
    way: "busy",
    by: "waking after the master gave it up",
    async act(run) {
      await until(async () => (await run.onMaster()).some(({ state }) => state === "lost"));
      expect(await run.inHistory()).toMatchObject({ status: "running" });
      go(run);
    },
    ...{ code: 0, status: "succeeded", on: "client" },
  },
];

const titleOf = ({ way, by }) => (by ? `${way}, ${by}` : way);
const rowsFor = (mode) =>
  ENDINGS.filter(({ on = "local client" }) => on.includes(mode))
    // The slow ones start first.
    .sort((a, b) => Number(/SIGKILL|waking/.test(b.by)) - Number(/SIGKILL|waking/.test(a.by)))
    .map((row) => [titleOf(row), row]);
const isOver = ({ state }) => state !== "running" && state !== "waiting";

/** Runs one row, and holds the exit code, the terminal, the history and the master to it. */
async function check(row, { folder, history, runtime = RUNTIMES.Bun, cluster, isHosted = false }) {
  const name = `${titleOf(row)}${isHosted ? ", hosted" : ""}${runtime === RUNTIMES.Deno ? ", on Deno" : ""}`;
  const note = join(folder.dir, name);
  const hibana = (...words) => folder.run([...RUNTIMES.Bun, CLI, ...words]);
  const inHistory = async () => (await getJson(history, "/apps")).find((app) => app.name === name);
  const onMaster = async () => (await getJson(cluster.page, "/cluster")).jobs.filter((job) => job.name === name);
  const conf = {
    "app.name": name,
    master: cluster?.url ?? "local[1]",
    "eventLog.dir": join(folder.dir, "history"),
    "task.maxFailures": 1,
    // Executors start only for the rows that run a task.
    ...(cluster && { "dynamicAllocation.enabled": true, "dynamicAllocation.schedulerBacklogTimeout": "10ms" }),
    ...(cluster && { "executor.cores": 1, "yarn.maxAppAttempts": 1 }),
  };
  const words = isHosted ? [CLI, "run", "--deploy-mode", "cluster", SCRIPT] : [SCRIPT];
  const program = folder.start([...runtime, ...words, row.way, note], {
    HIBANA_COMMAND_LINE_CONF: JSON.stringify(conf),
  });
  const [driverId] = isHosted ? await program.says(/driver-\S+/) : [];
  if (row.act) {
    if (row.way === "idle" || row.way === "busy") {
      await until(inHistory);
      writeFileSync(`${note}.recorded`, "");
    }
    await until(() => existsSync(note));
    await row.act({ ...JSON.parse(readFileSync(note, "utf8")), note, driverId, hibana, onMaster, inHistory });
  }
  const code = await program.ended;
  if (isHosted || (cluster && row.status === "lost")) await until(async () => (await onMaster()).every(isOver));
  expect(code).toBe(isHosted ? 0 : row.code);

  const printed = isHosted ? (await hibana("logs", driverId)).stdout : program.stderr;
  // An executor may be slow to start on a busy machine.
  const terminal = printed.replace(/^hibana: Tasks have waited .*\n/gm, "");
  const app = await inHistory();
  expect(app).toMatchObject({ status: row.status, tasks: { running: 0 }, jobs: { running: 0 } });
  expect(app.reason ?? "").toMatch(row.why ?? /^$/);
  if (row.isPrinted) expect(terminal).toBe(`${app.reason}\n`);
  else expect(terminal).toMatch(row.prints ?? /^$/);
  const { executors } = await getJson(history, `/apps/${app.id}/executors`);
  expect(executors.filter(({ tasks }) => tasks.running > 0)).toEqual([]);
  if (!cluster) return;

  const jobs = await onMaster();
  expect(jobs).toHaveLength(isHosted && cluster.manager !== "yarn" ? 2 : 1);
  for (const { state, detail, about, startTime, endTime } of jobs) {
    expect([state, about.applicationId]).toEqual([row.status === "succeeded" ? "finished" : row.status, app.id]);
    if (row.status === "lost") expect(detail).toMatch(row.why);
    else expect(detail).toBe(app.reason ?? "");
    expect(endTime).toBeGreaterThan(startTime);
  }
  cluster.expected.push(...jobs.map(({ id }) => [id, row.status]));
}

describe.each(Object.keys(RUNTIMES))("in local mode on %s", (name) => {
  const setting = { folder: place(), runtime: RUNTIMES[name] };
  beforeAll(async () => {
    setting.history = await setting.folder.serveHistory();
  });
  test.concurrent.each(rowsFor("local"))("%s", (_, row) => check(row, setting));
});

describe.each(["standalone", "yarn", "mesos"])("under %s", (manager) => {
  const setting = { folder: place() };
  const hibana = (...words) => setting.folder.run([...RUNTIMES.Bun, CLI, ...words]);
  beforeAll(async () => {
    const conf = ["master.ui.port=0", "worker.timeout=8s", "yarn.maximumAmShare=1"].flatMap((pair) => ["--conf", pair]);
    const size = ["--workers", "1", "--cores", "64", "--memory", "256g"];
    const [history, { stdout, stderr }] = await Promise.all([
      setting.folder.serveHistory(),
      hibana("cluster", "up", "--manager", manager, "--port", "0", ...size, ...conf),
    ]);
    const [, page] = /page is at (\S+)/.exec(stderr);
    Object.assign(setting, { history, cluster: { manager, page, url: stdout.trim(), expected: [] } });
  });
  afterAll(() => hibana("cluster", "down"));

  test.concurrent.each(rowsFor("client"))("%s", (_, row) => check(row, setting));
  test.concurrent.each(rowsFor("hosts"))("on a worker: %s", (_, row) => check(row, { ...setting, isHosted: true }));
  // What a driver says as it exits does not depend on the manager.
  const atExit = rowsFor("client").filter(([title]) => manager === "standalone" && /exits 0|throws/.test(title));
  for (const [title, row] of atExit)
    test.concurrent(`on Deno: ${title}`, () => check(row, { ...setting, runtime: RUNTIMES.Deno }));

  test("hibana status gives the same words", async () => {
    const lines = (await hibana("status")).stdout.split("\n").map((line) => line.split(/ {2,}/));
    const { expected } = setting.cluster;
    expect(expected.length).toBeGreaterThan(0);
    expect(lines.map(([id, , status]) => [id, status])).toEqual(expect.arrayContaining(expected));
  });
});
