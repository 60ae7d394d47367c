import { describe, expect, test } from "bun:test";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { createContext } from "hibana";
import { builtInSettings, integer, machineMemoryBytes, makeSettings, secret, size } from "hibana/core";
import { clusterFor } from "../../packages/hibana/src/master.ts";
import { hibana, startCluster, until } from "../cluster/support.ts";
import { CLI, getJson, RUNTIMES, usePrograms } from "../support/programs.ts";

const MIB = 2 ** 20;
const place = usePrograms();
const inForce = (conf, key) => Effect.runSync(makeSettings(conf)).get(key);

describe("a default is the value in force", () => {
  test.each([
    ["scheduler.mode", {}, "FIFO"],
    ["scheduler.mode", { "scheduler.pools": {} }, "FIFO"],
    ["scheduler.mode", { "scheduler.pools": { etl: {} } }, "FAIR"],
    ["scheduler.mode", { "scheduler.allocation.file": "pools.xml" }, "FAIR"],
    ["scheduler.mode", { "scheduler.pools": { etl: {} }, "scheduler.mode": "FIFO" }, "FIFO"],
    ["shuffle.service.enabled", { master: "local" }, false],
    ["shuffle.service.enabled", { master: "local-cluster[2,1,512]" }, true],
    ["shuffle.service.enabled", { master: "yarn://host:1" }, true],
    ["shuffle.service.enabled", { master: "yarn://host:1", "shuffle.service.enabled": false }, false],
    ["executor.memory", { "local.executors": 4 }, Math.floor(machineMemoryBytes() / 8 / MIB) * MIB],
    ["executor.memory", { master: "k8s://" }, 1024 * MIB],
    ["executor.memory", { master: "local-cluster[2, 1, 300]" }, 300 * MIB],
    ["executor.memory", { master: "local-cluster[2,1,4096]" }, 1024 * MIB],
    ["memory.offHeap.size", { "executor.memory": "3m" }, 3 * MIB],
    ["locality.wait.rack", { "locality.wait": "2s" }, 2000],
    ["dynamicAllocation.initialExecutors", { "dynamicAllocation.minExecutors": 3 }, 3],
    ["cluster.bindAddress", { "cluster.host": "here" }, "here"],
    ["local.dir", {}, tmpdir()],
    ["eventLog.dir", {}, join(process.env.HIBANA_HOME, "history")],
    ["kubernetes.executor.memoryOverhead", { master: "k8s://", "executor.cores": 2 }, (410 + 512) * MIB],
    ["kubernetes.driver.request.cores", { "driver.cores": 3 }, "3"],
    ["kubernetes.submission.nats", { "kubernetes.nats": "there:1" }, "there:1"],
  ])("%s with %j", (key, conf, expected) => expect(inForce(conf, key)).toBe(expected));

  test.each([
    ["yarn://host:1", {}, [1, 2]],
    ["k8s://", { "executor.cores": 3 }, [3, 2]],
    ["k8s://", { "cores.max": 8 }, [1, undefined]],
    ["standalone://host:1", {}, [undefined, undefined]],
  ])("with the provider's own, on %s with %j", async (master, conf, expected) => {
    // The cluster's layer is not built, so nothing is contacted.
    const cluster = Effect.flatMap(makeSettings({ master, ...conf }), (settings) => clusterFor(settings, {}));
    const { settings } = await Effect.runPromise(cluster);
    expect(["executor.cores", "executor.instances"].map(settings.get)).toEqual(expected);
  });

  test("and no meaning hides one in its prose", () => {
    expect([...builtInSettings].filter(([, { doc }]) => /default is/i.test(doc))).toEqual([]);
  });

  test.each([
    ["local[1]", {}, { "shuffle.service.enabled": false }],
    [
      "local-cluster[1,2,300]",
      { "localCluster.manager": "yarn" },
      { "shuffle.service.enabled": true, "executor.cores": 2 },
    ],
  ])("in sc.conf, on the Config page and in the engine, on %s", async (master, conf, expected) => {
    const common = { "scheduler.pools": { etl: {} }, "ui.enabled": true, "ui.port": 0 };
    await using sc = await createContext({ master, conf: { ...common, ...conf } });
    await sc.range(4).count();
    const api = (path) => getJson(sc.uiUrl, `/apps/${sc.applicationId}/${path}`);
    const page = await api("config");
    const shown = new Map([...page.written, ...page.defaults].map(({ key, value }) => [key, value]));
    for (const [key, value] of Object.entries({ ...expected, "scheduler.mode": "FAIR" })) {
      expect([key, sc.conf.get(key), shown.get(key)]).toEqual([key, value, String(value)]);
    }
    const [{ memoryBytes }] = (await api("executors")).executors;
    expect([sc.conf.get("executor.memory"), shown.get("executor.memory")]).toEqual([
      memoryBytes,
      `${memoryBytes / MIB}m`,
    ]);
    expect(shown.get("cores.max")).toBe("(no limit)");
  });
});

describe("a plugin's settings", () => {
  const settings = { "lake.block": size("1m", "The lake's block."), "lake.token": secret("The lake's token.") };

  test("are shown with their meanings, and secrets are kept out of pages and errors", async () => {
    const conf = { "lake.token": "open-sesame-7", "ui.enabled": true, "ui.port": 0, "task.maxFailures": 1 };
    await using sc = await createContext({ master: "local[1]", conf, plugins: { settings } });
    const failing = sc.range(1).foreach(() => {
      throw new Error(["open", "sesame", 7].join("-"));
    });
    await failing.catch(() => {});
    const [config, job] = await Promise.all(
      ["config", "jobs/0"].map((path) => getJson(sc.uiUrl, `/apps/${sc.applicationId}/${path}`)),
    );
    expect(config.written).toContainEqual({ key: "lake.token", value: "(hidden)", doc: "The lake's token." });
    expect(config.defaults).toContainEqual({ key: "lake.block", value: "1m", doc: "The lake's block." });
    expect(job.job.error.message).toContain("(hidden)");
    expect(JSON.stringify([config, job])).not.toContain("open-sesame-7");
  });

  test.each([
    [{ settings: { "lake.block": "1m" } }, 'setting "lake.block" must be declared'],
    [{ settings: "lake" }, "plugins.settings must"],
    [{ settings: { "ui.port": integer(1, "Mine.") } }, '"ui.port", which is built in'],
    [
      { settings, clusterProviders: [{ scheme: "a", layer() {}, settings: { "lake.block": integer(1, "") } }] },
      'Two plugins declare "lake.block"',
    ],
  ])("are refused when badly declared %#", async (plugins, message) => {
    await expect(createContext({ plugins })).rejects.toThrow(message);
  });

  const files = {
    "store.ts": `
      import { writeFileSync } from "node:fs";
      import * as Effect from "effect/Effect";
      import * as Layer from "effect/Layer";
      import { Config } from "hibana/core";
      import { diskStoreLayer } from "hibana/storage";
      export const layer = ({ note }) => Layer.unwrapEffect(Effect.map(Config, (config) => {
        writeFileSync(note, JSON.stringify([process.pid, config.get("lake.block"), config.get("lake.retries")]));
        return diskStoreLayer;
      }));`,
    "hibana.config.ts": `
      import { integer, size } from "hibana/core";
      export default { plugins: {
        settings: { "lake.block": size("1m", "A block."), "lake.retries": integer(3, "Retries.") },
        diskStore: { module: import.meta.resolve("./store.ts"), export: "layer", options: { note: process.env.NOTE } },
      } };`,
    "job.ts": `
      import { readFileSync } from "node:fs";
      import { createContext } from "hibana";
      await using sc = await createContext();
      await sc.range(1).count();
      const [pid, ...values] = JSON.parse(readFileSync(process.env.NOTE, "utf8"));
      console.log(JSON.stringify([pid === process.pid, sc.conf.get("lake.block"), values]));`,
  };

  test("go from --conf to executors in other processes, parsed and with their defaults", async () => {
    const { dir, run } = place(files);
    const runWith = (pair) =>
      run([...RUNTIMES.Bun, CLI, "run", "--master", "local-cluster[1,1,256]", "--conf", pair, "job.ts"], "", {
        NOTE: join(dir, "note"),
      });
    expect((await runWith("lake.block=2k")).stdout).toBe("[false,2048,[2048,3]]\n");
    expect((await runWith("lake.blok=2k")).stderr).toContain('Did you mean "lake.block"?');
  });

  test("go from --conf to a submitted driver", async () => {
    await using cluster = await startCluster({ workers: 1 });
    const { dir } = place({
      "hibana.config.ts": `import { size } from "hibana/core";
        export default { plugins: { settings: { "lake.block": size("1m", "A block.") } } };`,
      "job.ts": `import { createContext } from "hibana";
        await using sc = await createContext();
        console.log("block", sc.conf.get("lake.block"), sc.conf.get("app.name"));`,
    });
    const submit = ["run", "--deploy-mode", "cluster", "--conf", "lake.block=2k", "job.ts"];
    const [id] = /driver-\S+/.exec((await hibana(submit, cluster.env, dir)).stdout);
    await until(async () => /succeeded|failed/.test((await cluster.cli("status", id)).stdout));
    expect((await cluster.cli("logs", id)).stdout).toContain("block 2048 job.ts");
  });
});
