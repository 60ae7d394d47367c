import { afterAll, describe, expect, test } from "bun:test";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { startLocal } from "./fixtures/harness.ts";

const root = mkdtempSync(join(tmpdir(), "local-manager-"));
const freshDir = () => mkdtempSync(join(root, "dir-"));
afterAll(() => rmSync(root, { recursive: true }));

const script = join(import.meta.dir, "fixtures/script.ts");
const runtimes = {
  bun: [process.execPath],
  deno: [join(import.meta.dir, "../../../node_modules/.bin/deno"), "run", "-A"],
};
const demand = (targetExecutors) => ({
  pendingTasks: 0,
  runningTasks: new Map(),
  preferredHosts: new Map(),
  targetExecutors,
});

test("a crashed executor is replaced on its host, with the same off-heap folder", async () => {
  await using local = await startLocal({ conf: { "local.executors": 2, "executor.memory": "8m" } });
  const next = () => local.run(local.manager.events.take);
  expect([(await next()).executor.host, (await next()).executor.host]).toEqual(["host-0", "host-1"]);
  local.task("while (true);", "1");
  await local.run(local.local.crash("1"));
  expect(await next()).toMatchObject({ _tag: "ExecutorLost", executorId: "1", causedByApplication: true });
  expect((await next()).executor).toEqual({ id: "2", host: "host-1", cores: 2, memoryBytes: 8 << 20 });
  expect(await local.task("return host.executorId", "2")).toBe("2");
  expect(local.batches).toEqual([1]);
  expect(local.envs.map((env) => existsSync(env.localDir))).toEqual([true, false, true]);
  expect(local.envs[2].offHeapDir).toBe(local.envs[1].offHeapDir);
  expect(local.envs[2].offHeapDir).not.toBe(local.envs[0].offHeapDir);
});

test("follows the target number of executors", async () => {
  await using local = await startLocal({ conf: { "local.executors": 2 } });
  await local.run(local.manager.events.takeAll);
  await local.run(local.manager.setDemand(demand(1)));
  await local.run(local.manager.releaseExecutors(["0"]));
  expect(await local.run(local.manager.events.take)).toMatchObject({ executorId: "0", causedByApplication: false });
  expect(local.local.ids()).toEqual(["1"]);
  await local.run(local.manager.setDemand(demand(5)));
  expect((await local.run(local.manager.events.take)).executor).toMatchObject({ id: "2", host: "host-0" });
});

test("stopping runs disposers and removes the private scratch folders", async () => {
  const dir = freshDir();
  const marker = join(root, "disposed");
  const local = await startLocal({ cores: 1, conf: { "local.dir": dir } });
  await local.task(`state.onDispose = () => writeFileSync(${JSON.stringify(marker)}, "yes")`);
  expect(statSync(join(dir, readdirSync(dir)[0])).mode & 0o777).toBe(0o700);
  await local.stop();
  expect(readFileSync(marker, "utf8")).toBe("yes");
  expect(readdirSync(dir)).toEqual([]);
  expect(existsSync(dirname(local.envs[0].offHeapDir))).toBe(false);
});

test("a local.dir that cannot be used is named", async () => {
  const file = join(freshDir(), "file");
  writeFileSync(file, "");
  await expect(startLocal({ conf: { "local.dir": file } })).rejects.toThrow(`Cannot make a scratch folder in ${file}`);
});

test("sweeps what a killed run left, and never a live run's folder", async () => {
  const dir = freshDir();
  const [killed, alive] = [0, 1].map(() =>
    spawn(process.execPath, [
      script,
      dir,
      "console.log('up'); while (true) await new Promise((r) => setTimeout(r, 99));",
    ]),
  );
  try {
    await Promise.all([once(killed.stdout, "data"), once(alive.stdout, "data")]);
    killed.kill("SIGKILL");
    await once(killed, "exit");
    await (await startLocal({ conf: { "local.dir": dir } })).stop();
    while (readdirSync(dir).length > 1) await Bun.sleep(10);
    expect(readdirSync(dir)).toEqual([expect.stringContaining(`-${alive.pid}-`)]);
  } finally {
    alive.kill("SIGKILL");
  }
});

describe.each(Object.entries(runtimes))("on %s", (_, [command, ...flags]) => {
  const run = (dir, source) =>
    spawnSync(command, [...flags, script, dir, source], { encoding: "utf8", maxBuffer: 1e8 });

  test("a running task keeps the process alive, and idle threads do not", () => {
    const dir = freshDir();
    expect(run(dir, "await new Promise((r) => setTimeout(r, 200)); return 7")).toMatchObject({
      status: 0,
      stdout: '7\n"next"\n',
    });
    expect(readdirSync(dir)).toEqual([]);
  });

  test("after an endless loop is killed, tasks go on and the process can exit", () => {
    const { status, stdout } = run(freshDir(), "host.call(endpoint('killMe')); while (true);");
    expect({ status, stdout }).toEqual({ status: 0, stdout: '{"_tag":"Killed"}\n"next"\n' });
  });

  test("all that a task prints arrives, even if its thread then dies", () => {
    const source = "for (let i = 0; i < 20000; i++) console.log('line', i); console.error('oops'); process.exit(1)";
    const { stdout, stderr } = run(freshDir(), source);
    expect(stdout.match(/^line /gm)).toHaveLength(20000);
    expect(stdout).toContain("process.exit(1)");
    expect(stderr).toBe("oops\n");
  });
});
