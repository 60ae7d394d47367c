// The examples run in a project outside the checkout, where only the package's public exports can be imported.
import { beforeAll, describe, expect, test } from "bun:test";
import { cpSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createContext } from "hibana";
import { until } from "../support/programs.ts";
import { ROOT, RUNTIMES, useOutside } from "./package.ts";
import { addExamples, JOB_OUTPUT, ON_EXECUTORS, usedIn } from "./plugins.ts";

const { project, tarball } = useOutside();

describe("outside the checkout", () => {
  const { dir, output, start, hibana } = project();
  beforeAll(async () => {
    await output(["bun", "add", await tarball()]);
    addExamples(dir);
  }, 600_000);

  test("each example passes its contract suite", async () => {
    const run = start(["bun", "test", "--preload", "hibana/preload", "--timeout", "120000", "./contracts.ts"], {
      LAKE_ROOT: project().dir,
    });
    expect([await run.ended, run.stderr]).toEqual([0, expect.stringMatching(/ [2-9]\d pass\n 0 fail/)]);
  }, 300_000);

  test("the examples type-check against the declarations", async () => {
    symlinkSync(join(ROOT, "node_modules/bun-types"), join(dir, "node_modules/@types/bun"));
    cpSync(join(ROOT, "examples/effect-program.ts"), join(dir, "effect-program.ts"));
    const compilerOptions = {
      module: "preserve",
      types: ["bun"],
      allowImportingTsExtensions: true,
      skipLibCheck: true,
    };
    writeFileSync(
      join(dir, "check.json"),
      JSON.stringify({ compilerOptions, exclude: ["spies*", "hibana.config.ts"] }),
    );
    await output(["tsc", "--project", "check.json", "--strict", "--noEmit", "--target", "esnext"]);
  });

  test.each(RUNTIMES)("an engine without files, history or a cluster runs on %s", async (_, runtime) => {
    expect(await output([...runtime, "own-engine.ts"])).toMatch(
      /^\[\[3,\["one","two"\]\],\[5,\["three"\]\]\]\nThis engine has no files/,
    );
  });

  test.each(RUNTIMES)("hibana.config.ts swaps every seam, on %s", async (_, runtime) => {
    const { dir: lake } = project();
    expect(await output([...runtime, "job.ts"], { LAKE_ROOT: lake })).toBe(JOB_OUTPUT);
    const plugins = [...ON_EXECUTORS, "clusterManager", "fileSystem", "schedulingPolicy"];
    expect(usedIn(lake).plugins).toEqual(plugins.sort());
  });

  test.each(RUNTIMES)("plugins run in a cluster's executors, on %s", async (_, runtime) => {
    const { dir: lake } = project();
    const run = start([...runtime, "job.ts"], { LAKE_ROOT: lake, HIBANA_MASTER: "local-cluster[2,1,256]" });
    expect([await run.ended, run.stderr, run.stdout]).toEqual([0, "", JOB_OUTPUT]);
    const { plugins, pids } = usedIn(lake);
    expect(plugins).toEqual(expect.arrayContaining([...ON_EXECUTORS, "fileSystem"]));
    expect(pids.filter((pid) => pid !== run.child.pid)).not.toBeEmpty();
  });

  test.each(RUNTIMES)("the command line reaches a provider and checks its setting, on %s", async (_, runtime) => {
    const { dir: lake } = project();
    const env = { LAKE_ROOT: lake, HIBANA_MASTER: `background://${lake}/applications` };
    const cli = [...runtime, "node_modules/hibana/packages/exports/cli.js"];
    expect(await output([...cli, "run", "--conf", "background.niceness=1", "job.ts"], env)).toBe(JOB_OUTPUT);
    expect(await output([...cli, "status"], env)).toMatch(/job\.ts +succeeded/);
    const refused = start([...cli, "status", "--conf", "background.niceness=low"], env);
    expect([await refused.ended, refused.stderr]).toEqual([1, expect.stringContaining('Bad value "low"')]);
  });

  test("plugins travel with a submitted script", async () => {
    const [{ dir: lake }, { dir: submitted }] = [project(), project()];
    addExamples(submitted);
    symlinkSync(join(dir, "node_modules"), join(submitted, "node_modules"));
    const env = { LAKE_ROOT: lake, HIBANA_HOME: lake };
    // With no worker yet, the driver cannot start before its folder has gone.
    const master = (await output([hibana, "cluster", "up", "--workers", "0"], env)).trim();
    try {
      const submit = `cd "$1" && "$2" run --deploy-mode cluster job.ts`;
      const [id] = /driver-\S+/.exec(
        await output(["sh", "-c", submit, "sh", submitted, hibana], { ...env, HIBANA_MASTER: master }),
      );
      rmSync(submitted, { recursive: true });
      project().start([hibana, "worker", "--cores", "2"], env);
      await until(async () => /succeeded|failed/.test(await output([hibana, "status", id], env)));
      expect(await output([hibana, "logs", id], env)).toContain(JOB_OUTPUT);
      expect(usedIn(lake).plugins).toEqual(expect.arrayContaining([...ON_EXECUTORS, "fileSystem"]));
    } finally {
      await output([hibana, "cluster", "down"], env);
    }
  });
});

describe("a bad plugin is refused by name", () => {
  const module = import.meta.resolve("../../examples/plugins/round-robin.ts");
  test.each([
    [{ shufleManager: {} }, 'Unknown plugin "shufleManager". Did you mean "shuffleManager"?'],
    [{ schedulingPolicy: { compare: () => 0 } }, "plugins.schedulingPolicy must be a Layer."],
    [{ diskStore: { module: "./store.ts", export: "layer" } }, "plugins.diskStore runs on executors"],
    [{ diskStore: { module, export: "layer" } }, 'has no export named "layer"'],
    [{ diskStore: { module, export: "roundRobin" } }, "neither a Layer nor a function that returns one"],
    [{ diskStore: { module: `${module}x`, export: "layer" } }, "round-robin.tsx cannot load"],
    [{ sources: { orders: [1, 2] } }, "plugins.sources must give a source"],
  ])("%#", async (plugins, message) => {
    const error = await createContext({ plugins }).catch((error) => error);
    expect([error._tag, error.message]).toEqual(["ConfigError", expect.stringContaining(message)]);
  });

  test("a source that has no such name fails its action", async () => {
    const orders = { partitions: [1, 2], compute: (n) => [n] };
    await using sc = await createContext({ master: "local[1]", plugins: { sources: { orders } } });
    expect(await sc.source("orders").collect()).toEqual([1, 2]);
    const error = await sc
      .source("order")
      .count()
      .catch((error) => error);
    expect(error.message).toContain('no source named "order". Did you mean "orders"?');
  });
});
