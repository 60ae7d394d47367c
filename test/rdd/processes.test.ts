// Scripts run as a user runs them, each in a process and a folder of its own.
import { afterAll, describe, expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RUNTIMES, runScript } from "../support/scripts.ts";

// Inside the project, so that "hibana" resolves.
const cache = join(import.meta.dir, "../../.cache");
mkdirSync(cache, { recursive: true });
const root = mkdtempSync(join(cache, "scripts-"));
afterAll(() => rmSync(root, { recursive: true }));

/** The body starts on line 3, after `sc` is made. */
async function run(runtime, body, { options = "", files = {}, env, before = [] } = {}) {
  const cwd = mkdtempSync(join(root, "job-"));
  const temporary = join(cwd, "tmp");
  mkdirSync(temporary);
  const head = `import { createContext, executorLocal } from "hibana";\nconst sc = await createContext(${options});\n`;
  for (const [name, text] of Object.entries({ ...files, "job.ts": head + body })) writeFileSync(join(cwd, name), text);
  const result = await runScript(runtime, [...before, "job.ts"], { cwd, env: { TMPDIR: temporary, ...env } });
  return { ...result, cwd, leftovers: readdirSync(temporary) };
}

const SPILL = "await sc.range(0, 9, 1, 2).repartition(2).count();";
const options = '{ conf: { "shuffle.manager": "hash" } }';

describe.each(Object.keys(RUNTIMES))("on %s", (runtime) => {
  test.each([
    ["a missing input", 'await sc.textFile("absent/in.txt").count();', /absent\/in\.txt/, "FileError:"],
    [
      "a callback that throws",
      'await sc.range(9).map(() => { throw new Error("bo" + "om"); }).count();',
      /boom.*job\.ts:4/s,
      "failed 4 times",
    ],
    [
      "a capture that cannot travel",
      "const later = Promise.resolve(1); await sc.range(9).map(() => [later]).count();",
      /job\.ts:4.*later/s,
      "CaptureError:",
    ],
  ])("%s gives one clear error, and leaves nothing behind", async (_, line, message, headline) => {
    const { code, stdout, stderr, leftovers } = await run(runtime, `${SPILL}\n${line}\nconsole.log("went on");`, {
      options,
    });
    expect(stderr).toMatch(message);
    expect(stderr.split(headline)).toHaveLength(2);
    expect(stderr).not.toContain("node_modules");
    expect({ code, stdout, leftovers }).toEqual({ code: 1, stdout: "", leftovers: [] });
  });

  test("a script that never stops its context exits tidily, and reports what it never awaited", async () => {
    const body = `sc.range(3).saveAsTextFile("out");
      sc.range(3).foreach(() => {});
      const { writeFileSync } = await import("node:fs"); const path = process.cwd() + "/closed";
      const client = executorLocal(() => setInterval(() => {}, 1000), () => writeFileSync(path, "yes"));
      await sc.range(3).foreach(() => client()); ${SPILL}`;
    const { code, stderr, leftovers, cwd } = await run(runtime, body, { options });
    expect(stderr).toMatch(
      /^hibana: saveAsTextFile at job\.ts:3 never ran.*\nhibana: foreach at job\.ts:4 never ran.*\n$/,
    );
    expect([code, leftovers, readFileSync(join(cwd, "closed"), "utf8")]).toEqual([0, [], "yes"]);
  });

  test("what the driver can no longer reach is freed, and nothing else", async () => {
    const args = [join(import.meta.dir, "../fixtures/garbage.ts"), mkdtempSync(join(root, "garbage-"))];
    expect(await runScript(runtime, args)).toEqual({ code: 0, stderr: "", stdout: "kept 5095, freed true\n" });
  });

  test("classes are freed with their requests, and records keep the version that made them", async () => {
    const args = [join(import.meta.dir, "../fixtures/class-garbage.ts"), mkdtempSync(join(root, "classes-"))];
    expect(await runScript(runtime, args)).toEqual({ code: 0, stderr: "", stdout: "2,3,4,5,6\ntrue\n" });
  });
});

test("settings come from code, the command line, the environment and hibana.config.ts, in that order", async () => {
  const file = { master: "local[3]", appName: "file", conf: { "task.maxFailures": 7, "default.parallelism": 7 } };
  const files = { "hibana.config.ts": `export default ${JSON.stringify(file)};` };
  const body =
    'console.log(["master", "app.name", "task.maxFailures", "default.parallelism"].map(sc.conf.get).join());';
  const env = { HIBANA_MASTER: "local[2]" };
  const cli = [join(import.meta.dir, "../../packages/hibana/src/cli/main.ts"), "run"];
  const before = [...cli, "--master", "local[1]", "--conf", "task.maxFailures=8", "--conf", "default.parallelism=8"];
  const runs = await Promise.all([
    run("Bun", body, { files, env }),
    run("Bun", body, { files, env, before, options: '{ conf: { "spark.default.parallelism": 9 } }' }),
  ]);
  expect(runs.map(({ stdout, stderr }) => stdout + stderr)).toEqual(["local[2],file,7,7\n", "local[1],file,8,9\n"]);
});
