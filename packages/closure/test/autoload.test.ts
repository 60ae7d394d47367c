import { describe, expect, test } from "bun:test";
import { globSync, readFileSync } from "node:fs";
import { preloadFlag, RUNTIMES } from "../../../test/support/runtimes.ts";
import { BUN, DENO, PRELOAD, project, ROOT } from "./support/run.ts";

const IMPORTS = 'import "@hibana/closure/autoload";\nimport { open, ship } from "@hibana/closure";\n';
const JOB = `
const secret = [40];
try {
  console.log("answer", open(ship((x) => x + secret[0]).shipment).value(2));
} catch (error) {
  console.log("refused", error.variable, error.remedy);
}
`;

describe.each(Object.entries(RUNTIMES))("on %s", (name, runtime) => {
  const flag = preloadFlag(name);

  test("a plain run restarts once, keeping its process, arguments, input and exit code", async () => {
    const report = `
      console.log(JSON.stringify([process.pid, process.argv.slice(2), readFileSync(0, "utf8")]));
      process.exitCode = 7;`;
    const source = `#!/usr/bin/env bun\nimport { readFileSync } from "node:fs";\n${IMPORTS}import "./after.ts";${JOB}${report}`;
    using app = project({ "my job.ts": source, "after.ts": 'console.log("after")' });
    const args = ["test", "--preload", "two words", ""];
    const { stdout, stderr, code, pid } = await app.run([...runtime, "my job.ts", ...args], {
      stdin: Buffer.from("in"),
    });
    expect(stderr).toBe("");
    expect(stdout).toBe(`after\nanswer 42\n${JSON.stringify([pid, args, "in"])}\n`);
    expect(code).toBe(7);
  });

  test("Hibana may be imported by a helper, after files that only declare things", async () => {
    using app = project({
      "main.ts":
        'import { stop } from "./words.ts";\nimport old from "./old.cjs";\nimport "./job.ts";\nconsole.log(stop.size, old.one());',
      "words.ts": 'export const stop = new Set(["a"]);\nexport function log() { console.log(1); }',
      "old.cjs": 'const path = require("node:path");\nexports.one = () => path.sep.length;',
      "job.ts": IMPORTS + JOB,
    });
    expect((await app.run([...runtime, "main.ts"])).stdout).toBe("answer 42\n1 1\n");
  });

  test("an earlier ES module runs once", async () => {
    using app = project({ "main.ts": `import "./first.ts";\n${IMPORTS}${JOB}`, "first.ts": 'console.log("first")' });
    const { stdout } = await app.run([...runtime, "main.ts"]);
    expect(stdout).toMatch(
      runtime[0] === BUN ? /^first\nanswer 42\n$/ : /^first\nrefused secret .*first\.ts.*--(preload|import).*\n$/,
    );
  });

  test("an earlier CommonJS file runs once, and the error asks for the preload", async () => {
    using app = project({
      "main.ts": `import "./first.cjs";\n${IMPORTS}${JOB}`,
      "first.cjs": 'console.log("first"); module.exports = 1',
    });
    expect((await app.run([...runtime, "main.ts"])).stdout).toMatch(
      /^first\nrefused secret .*first\.cjs.*--(preload|import).*\n$/,
    );
    expect((await app.run([...runtime, flag, PRELOAD, "main.ts"])).stdout).toBe("first\nanswer 42\n");
  });

  test("a preload script of the user's runs once", async () => {
    using app = project({ "main.ts": IMPORTS + JOB, "first.ts": 'console.log("first")' });
    expect((await app.run([...runtime, flag, "./first.ts", "main.ts"])).stdout).toMatch(/^first\nrefused secret .*\n$/);
  });

  test("behind a dynamic import nothing runs twice, and files that load later are instrumented", async () => {
    using app = project({
      "late.ts": 'console.log("start");\nawait import("./job.ts");',
      "early.ts":
        'console.log("start");\nawait import("@hibana/closure/autoload");\nconst name = "./job.ts";\nawait import(name);',
      "job.ts": IMPORTS + JOB,
    });
    expect((await app.run([...runtime, "late.ts"])).stdout).toMatch(/^start\nrefused secret .*--(preload|import).*\n$/);
    expect((await app.run([...runtime, "early.ts"])).stdout).toBe("start\nanswer 42\n");
    expect((await app.run([...runtime, flag, PRELOAD, "late.ts"])).stdout).toBe("start\nanswer 42\n");
  });

  test("the transform leaves `require` of an ES module and of a native addon working", async () => {
    using app = project({
      "main.ts": `import { createRequire } from "node:module";
        const require = createRequire(import.meta.url);
        console.log(require("./a.mjs").a, typeof require("./addon.node").parseSync);`,
      "addon.node": readFileSync(globSync(`${ROOT}/node_modules/@oxc-parser/*/*.node`)[0]),
      "a.mjs": 'export { a } from "./b.mjs";',
      "b.mjs": "export const a = 1;",
    });
    expect((await app.run([...runtime, flag, PRELOAD, "main.ts"])).stdout).toBe("1 function\n");
  });
});

test("the runtime's own flags survive the restart", async () => {
  using app = project({
    "main.ts": `${IMPORTS}${JOB}console.log(process.env.SETTING, typeof gc);`,
    "settings.env": "SETTING=kept",
  });
  const bun = await app.run([BUN, "--env-file=settings.env", "--expose-gc", "main.ts"]);
  const deno = await app.run([DENO, "run", "-A", "--env-file=settings.env", "--v8-flags=--expose-gc", "main.ts"]);
  expect([bun.stdout, deno.stdout]).toEqual(["answer 42\nkept function\n", "answer 42\nkept function\n"]);
});

test("Deno is not restarted with more permissions than it was given", async () => {
  using app = project({ "main.ts": IMPORTS + JOB });
  const { stdout } = await app.run([DENO, "run", "-A", "--deny-net", "main.ts"]);
  expect(stdout).toMatch(/^refused secret .*without -A.*--preload/);
});

test("`bun test` is not restarted, and works with the preload that its error names", async () => {
  const source = `import { test } from "bun:test";\n${IMPORTS}test("job", () => {${JOB}});`;
  using plain = project({ "job.test.ts": source, "check.ts": source });
  for (const file of ["./job.test.ts", "./check.ts"]) {
    const { stdout, code } = await plain.run([BUN, "test", file]);
    expect(stdout).toMatch(/refused secret .*preload = \["hibana\/preload"\].*bunfig\.toml/);
    expect(code).toBe(0);
  }
  using configured = project({ "job.test.ts": source, "bunfig.toml": '[test]\npreload = ["hibana/preload"]' });
  expect((await configured.run([BUN, "test"])).stdout).toContain("answer 42");
});
