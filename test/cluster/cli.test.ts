import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse } from "../../packages/hibana/src/cli/parse.ts";
import { runCommands } from "../../packages/hibana/src/cli/run.ts";
import { areGone, descendants } from "./processes.ts";
import { writeProject } from "./project.ts";
import { hibana, startCluster, temporaryFolder, until } from "./support.ts";

describe("run", () => {
  test("takes its flags on either side of the script, and leaves it the rest", () => {
    const words = "--master local[2] job.ts in --conf=a=b=c -v --executor-memory 2g --out x -- --name y".split(" ");
    expect(parse(runCommands.run, words, "hibana run")).toMatchObject({
      operands: ["job.ts", "in", "-v", "--out", "x", "--name", "y"],
      conf: { master: "local[2]", a: "b=c", "executor.memory": "2g" },
    });
  });

  test("becomes the script, whose settings rank code, then flags, then the environment", async () => {
    using project = writeProject(`
      const sc = await createContext({ conf: { "task.maxFailures": 2 } });
      const settings = ["master", "app.name", "task.maxFailures"].map((key) => sc.conf.get(key));
      console.log(JSON.stringify([import.meta.main, process.argv.slice(2), settings, await sc.range(0, 2).map(label).collect()]));
      process.exitCode = 7;`);
    const flags = ["--master", "local[1]", "--name", "mine", "--conf", "task.maxFailures=3"];
    const { stdout, code } = await hibana(["submit", ...flags, project.script, "--", "--", "x"], {
      HIBANA_MASTER: "local[3]",
    });
    expect(JSON.parse(stdout)).toEqual([true, ["--", "x"], ["local[1]", "mine", 2], ["#0 of 42", "#1 of 42"]]);
    expect(code).toBe(7);
  });
});

test.each([
  [["run"], "Name the script"],
  [["run", "missing.ts"], "There is no script at missing.ts."],
  [["run", "--mastr", "local", "job.ts"], "Unknown flag --mastr"],
  [["run", "--supervise", "job.ts"], "--supervise needs --deploy-mode cluster"],
  [["run", "--deploy-mode", "cluster", import.meta.path], "Name a running cluster"],
  [["run", "--deploy-mode", "far", "job.ts"], '--deploy-mode must be one of client, cluster, not "far".'],
  [["run", "job.ts", "--master"], "--master needs a value."],
  [["status", "--conf", "master"], "--conf takes key=value"],
  [["status", "a", "b"], 'Unexpected argument "b"'],
  [["status", "--master", "yran://host:4222"], 'Did you mean "yarn"?'],
  [["status", "--master", "yarn://me:s3cret@host"], 'Bad master "yarn://…@host"'],
  [["status", "--master", "yarn://host:4222", "--manager", "mesos"], "but the cluster is a yarn one"],
  [["kill"], "Missing argument <id>"],
  [["constructor"], 'Unknown command "constructor"'],
  [["cluster", "upp"], 'Did you mean "up"?'],
  [["cluster", "up", "--manager", "k8s"], "k8s:// needs no master or worker"],
  [["cluster", "up", "--masters", "0"], "--masters must be a whole number, 1 or more"],
  [["worker", "--cores", "1.5"], "--cores must be a whole number"],
  [["status"], "Name a running cluster"],
  [["worker", "--memory", "lots"], "--memory must be a size"],
  [["master", "--conf", "worker.timout=1s"], 'Did you mean "worker.timeout"?'],
])("%j is refused", async (args, message) => {
  using home = temporaryFolder();
  const { stderr, code } = await hibana(args, { HIBANA_HOME: home.path, HIBANA_MASTER: "" });
  expect(stderr).toContain(message);
  expect(code).toBeGreaterThan(0);
});

test("cluster up makes a private cluster that its user can run jobs on, and down ends it", async () => {
  using project = writeProject("console.log(await (await createContext()).range(0, 10).sum());");
  const home = join(project.path, "home");
  const cli = (...args) => hibana(args, { HIBANA_HOME: home, HIBANA_MASTER: "" });
  const url = (await cli("cluster", "up", "--cores", "1")).stdout.trim();
  try {
    expect(url).toMatch(/^standalone:\/\/127\.0\.0\.1:\d+$/);
    expect(["", "secret", "nats.conf"].map((name) => statSync(join(home, "cluster", name)).mode & 0o077)).toEqual([
      0, 0, 0,
    ]);
    expect((await cli("cluster", "up")).stderr).toContain(`already up at ${url}`);
    expect((await cli("run", "--master", url, project.script)).stdout).toBe("45\n");
    expect((await cli("status")).stdout).toMatch(/is alive.*host-0 +alive.*job\.ts +succeeded.*finished at 20/s);
    const stranger = await hibana(["status", "--master", url], { HIBANA_HOME: project.path });
    expect(stranger.stderr).toContain("did not accept the secret");
  } finally {
    const daemons = JSON.parse(readFileSync(join(home, "cluster/cluster.json"), "utf8")).tiers.flat();
    const pids = daemons.flatMap(({ pid }) => [pid, ...descendants(pid)]);
    expect((await cli("cluster", "down")).stdout).toBe("The cluster is down.\n");
    await until(() => areGone(...pids));
  }
  expect((await cli("cluster", "down")).stdout).toBe("No cluster was up.\n");
});

describe("cluster deploy mode", () => {
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  beforeAll(async () => {
    cluster = await startCluster({ masters: 2, conf: { "master.leaseTimeout": "2s" } });
  });
  afterAll(() => cluster[Symbol.asyncDispose]());

  /** The project is gone by the time that the driver runs. */
  async function submit(source, ...args) {
    using project = writeProject(source);
    const { stdout, stderr } = await hibana(
      ["run", "--deploy-mode", "cluster", project.script, ...args],
      cluster.env,
      cluster.folder,
    );
    return stdout.trim() || stderr;
  }
  const reaches = (id, state) => until(async () => (await cluster.status(id)).state === state);
  const logOf = async (id) => (await cluster.cli("logs", id)).stdout;

  test("runs a script with its own files, packages, arguments and settings", async () => {
    const source = `
      const sc = await createContext();
      await sc.range(0, 2, 1, 1).map(label).saveAsTextFile(process.argv[2]);
      console.log(sc.appName, sc.conf.get("executor.memory") / 2 ** 20);`;
    const id = await submit(source, "relative", "--name", "mine", "--executor-memory", "64m");
    await reaches(id, "finished");
    expect(await logOf(id)).toBe("mine 64\n");
    expect(readFileSync(join(cluster.folder, "relative/part-00000"), "utf8")).toBe("#0 of 42\n#1 of 42\n");
    expect((await cluster.cli("kill", id)).stderr).toContain("has already ended as succeeded");
  });

  test("gives a driver driverEnv, and its worker's folder for the history", async () => {
    const source = `console.log(process.env.DATABASE, (await createContext()).conf.get("eventLog.dir"));`;
    const id = await submit(source, "--conf", "driverEnv.DATABASE=orders");
    await reaches(id, "finished");
    expect(await logOf(id)).toBe(`orders ${join(cluster.folder, "history")}\n`);
  });

  test("starts a failed driver again only if it is supervised", async () => {
    const source = `
      import { existsSync, writeFileSync } from "node:fs";
      if (!existsSync(process.argv[2])) {
        writeFileSync(process.argv[2], "");
        throw new Error("the first time");
      }`;
    const [alone, watched] = [await submit(source, "alone"), await submit(source, "watched", "--supervise")];
    await reaches(alone, "failed");
    expect((await cluster.cli("status", alone)).stdout).toMatch(/failed.*exited with code 1.*the first time/s);
    await reaches(watched, "finished");
  });

  test("kills waiting and running drivers, also under a new leader, and names unknown ones", async () => {
    const source = `
      import { writeFileSync } from "node:fs";
      writeFileSync(process.argv[2], String(process.pid));
      while (true) Bun.sleepSync(100);`;
    const ids = [];
    for (const name of ["a", "b", "c"]) ids.push(await submit(source, name, "--supervise"));
    const pidOf = (name) =>
      existsSync(join(cluster.folder, name)) && Number(readFileSync(join(cluster.folder, name), "utf8"));
    const pids = [await until(() => pidOf("a")), await until(() => pidOf("b"))];
    (await cluster.leader()).signal("SIGKILL");
    await reaches(ids[2], "waiting");
    expect((await cluster.cli("kill", ids[2])).stdout).toBe(`${ids[2]} was killed.\n`);
    for (const id of ids.slice(0, 2)) expect((await cluster.cli("kill", id)).code).toBe(0);
    for (const id of ids) await reaches(id, "killed");
    await until(() => areGone(...pids));
    expect([pidOf("a"), pidOf("b"), pidOf("c")]).toEqual([...pids, false]);
    for (const command of ["kill", "status", "logs"]) {
      expect(await cluster.cli(command, "driver-x")).toMatchObject({
        code: 1,
        stderr: "The master knows of no driver-x.\n",
      });
    }
  });

  test("refuses a driver that fits no worker", async () => {
    expect(await submit("", "--driver-cores", "2")).toContain("No worker is large enough for a driver");
  });
});
