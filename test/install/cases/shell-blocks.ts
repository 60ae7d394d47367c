// Runs the shell blocks of README.md and docs/, as they are typed.
//
//   ```sh               Runs, in a project that has the package and the quick start's job.ts.
//   ```sh file=NAME     Is run by another of these tests, which asks for it by that name.
//   ```sh fragment      Needs other machines or takes minutes. Its syntax and its `hibana` commands are checked.
import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { hibana as commands } from "../../../packages/hibana/src/cli/commands.ts";
import { choose, parse } from "../../../packages/hibana/src/cli/parse.ts";
import { blocksOf } from "../../support/manual.ts";
import { manifest, PATH, ROOT, shown } from "../package.ts";

const blocks = ["README.md", ...new Bun.Glob("docs/*.md").scanSync(ROOT)]
  .flatMap((page) => blocksOf(page, readFileSync(join(ROOT, page), "utf8")))
  .filter(({ language }) => language === "sh");
const flagged = (flag) =>
  blocks.filter((block) => block.flag === flag).map(({ page, line, code }) => [`${page}:${line}`, code]);

export function testShellBlocks({ output, script, hibana }) {
  describe("the shell block", () => {
    test.each(flagged(undefined))("at %s runs", async (_, code) => {
      const env = { PATH: dirname(hibana) + delimiter + PATH };
      try {
        expect(await script(code, env)).toContain(shown["output.txt"]);
      } finally {
        if (!code.includes("cluster down")) await output([hibana, "cluster", "down"]);
      }
    });

    test.each(flagged("fragment"))("at %s has commands and flags that exist", async (_, code) => {
      await output(["bash", "-n"], { input: code });
      for (const [, name] of code.matchAll(/npm run (\S+)/g)) expect(manifest.scripts).toHaveProperty([name]);
      for (const [, line] of code.matchAll(/\bhibana ([^&)#\n]+)/g)) {
        const { command, words, path } = choose(commands, line.trim().split(/ +/));
        expect(parse(command, words, path)).toBeObject();
      }
    });
  });
}
