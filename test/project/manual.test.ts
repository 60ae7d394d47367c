// Runs the code in README.md and docs/.
//
//   ```ts               Runs. A page's blocks are one script, and a later block may declare a name again.
//                       `createContext` is in scope, and a page that uses `sc` before it makes one is given one.
//   ```ts fragment      Does not run. It must parse, and what it imports from Hibana must exist.
//   ```ts file=NAME     Is written beside the script. Any language will do.
//   <!-- setup … -->    Runs, but readers do not see it. `<!-- setup` and `-->` each take a line.
//   value; // => 3      Must be deeply equal.
//
// The script's folder is a fresh one, with copies of README.md, docs/ and examples/.
// Shell blocks are run by test/install/cases/shell-blocks.ts.
import { describe, expect, test } from "bun:test";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { blocksOf, hibanaImportsOf, scriptOf } from "../support/manual.ts";
import { RUNTIMES, usePrograms } from "../support/programs.ts";

const root = join(import.meta.dir, "../..");
const place = usePrograms();
const ON_EVERY_RUNTIME = ["README.md", "docs/guide.md"];

async function run(runtime, blocks) {
  const { script, places } = scriptOf(blocks.filter((block) => block.runs));
  const folder = place({ "page.ts": script });
  for (const name of ["README.md", "docs", "examples"]) {
    cpSync(join(root, name), join(folder.dir, name), { recursive: true });
  }
  for (const { file, code } of blocks.filter((block) => block.file)) {
    mkdirSync(dirname(join(folder.dir, file)), { recursive: true });
    writeFileSync(join(folder.dir, file), code);
  }
  const { code, stdout, stderr } = await folder.run([...RUNTIMES[runtime], "page.ts"]);
  const checked = Array.from(stdout.matchAll(/^checked (.*)$/gm), ([, at]) => at);
  if (code !== 0) throw new Error(`It exited with ${code}. The last check was at ${checked.at(-1)}.\n${stderr}`);
  expect(checked).toEqual(places);
}

describe.each(["README.md", ...new Bun.Glob("docs/**/*.md").scanSync(root)].sort())("%s", (page) => {
  const blocks = blocksOf(page, readFileSync(join(root, page), "utf8"));
  const fragments = blocks.filter((block) => block.language === "ts" && !block.runs);

  if (blocks.some((block) => block.runs)) {
    const runtimes = ON_EVERY_RUNTIME.includes(page) ? Object.keys(RUNTIMES) : ["Bun"];
    test.each(runtimes)("runs on %s, with the results that it shows", (runtime) => run(runtime, blocks));
  }
  if (fragments.length > 0) {
    test("has fragments that parse, and import only what exists", async () => {
      for (const [module, name] of fragments.flatMap(hibanaImportsOf)) {
        expect(Object.keys(await import(module))).toContain(name);
      }
    });
  }
});

test("a page that shows a wrong result fails, with its line", async () => {
  const page = "```ts\nconst n = 1;\n```\n```ts\nconst n = 2;\nn; // => 2\nn; // => 1\n```\n";
  await expect(run("Bun", blocksOf("wrong.md", page))).rejects.toThrow("The last check was at wrong.md:7");
});
