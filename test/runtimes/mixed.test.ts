// Local mode on each runtime is tested beside each feature. Here the driver and the executors are separate processes.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { join } from "node:path";
import { allPassed } from "../../packages/closure/test/support/report.ts";
import { cases as closureCases } from "../closures/cases.ts";
import { cases as sparkCases } from "../conformance/suite.ts";
import { CLI, RUNTIMES, usePrograms } from "../support/programs.ts";

const place = usePrograms();
const passed = (stdout) => ({ code: 0, stderr: "", stdout });

/** Runtimes differ over the names that these export, and over which value is the default. */
const COMMONJS = {
  "node_modules/computed/package.json": '{ "type": "commonjs" }',
  "node_modules/marked/package.json": '{ "type": "commonjs" }',
  "node_modules/computed/index.js": 'module.exports = Object.assign(() => 1, { ["tw" + "ice"]: (n) => 2 * n });',
  "node_modules/marked/index.js": "exports.__esModule = true;\nexports.default = (n) => 3 * n;",
  "node_modules/dual/package.json": '{ "type": "module", "main": "index.cjs" }',
  "node_modules/dual/index.cjs": "exports.__esModule = true;\nexports.default = 4;",
  "commonjs.ts": `import { deepStrictEqual } from "node:assert";
    import * as computed from "computed";
    import dual from "dual";
    import { createContext } from "hibana";
    import marked, * as namespace from "marked";
    await using sc = await createContext({ master: process.argv[2] });
    const [twice, thrice] = [computed.twice ?? computed.default.twice, marked.default ?? marked];
    const use = (n) => [twice(n), thrice(n), (computed.twice ?? twice)(n), typeof marked, typeof namespace.default, typeof dual];
    deepStrictEqual(await sc.parallelize([5]).map(use).first(), use(5));`,
};

// Each is a driver once, and a worker once.
const names = Object.keys(RUNTIMES);
const pairs = names.map((name, index) => [name, names[(index + 1) % names.length]]);

describe.each(pairs)("a %s driver with %s workers", (driver, workers) => {
  const { run } = place(COMMONJS);
  const cluster = (...words) => run([...RUNTIMES[workers], CLI, "cluster", ...words]);
  const drive = (script) => run([...RUNTIMES[driver], CLI, "run", join(import.meta.dir, script), master]);
  let master = "";
  beforeAll(async () => {
    const { stdout, stderr } = await cluster(
      "up",
      "--workers",
      "2",
      "--cores",
      "1",
      "--conf",
      "master.ui.enabled=false",
    );
    master = stdout.trim();
    if (!master) throw new Error(stderr);
  }, 120_000);
  afterAll(() => cluster("down"), 120_000);

  test("agrees on every key's partition", async () => {
    expect(await drive("placement.ts")).toEqual(passed(`A ${driver} driver agrees with ${workers} executors.\n`));
  });

  test("agrees on what a CommonJS package exports", async () => {
    expect(await run([...RUNTIMES[driver], "commonjs.ts", master])).toEqual(passed(""));
  });

  test("passes the conformance cases", async () => {
    const { length } = sparkCases;
    expect(await drive("../conformance/run.ts")).toEqual(passed(`${length} of ${length} cases agree with Spark\n`));
  });

  test("passes the closure cases", async () => {
    expect(await drive("../closures/run-cases.ts")).toEqual(passed(allPassed(closureCases)));
  });
});

test("the closure cases pass on a cluster that is Deno throughout", async () => {
  const script = join(import.meta.dir, "../closures/run-cases.ts");
  expect(await place().run([...RUNTIMES.Deno, script, "local-cluster[2,1,512]"])).toEqual(
    passed(allPassed(closureCases)),
  );
});
