import { beforeAll, describe, expect, test } from "bun:test";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { getJson, until } from "../../support/programs.ts";
import { HAS_NODE, installNode } from "../../support/runtimes.ts";
import { DENO, INSTALL_MS, ROOT, shown } from "../package.ts";

const manual = readFileSync(join(ROOT, "docs/install.md"), "utf8");
const oldestOf = (name) => new RegExp(`^\\| ${name}[^|]*\\| ([\\d.]+) \\|`, "m").exec(manual)[1];

/** The first two failed obscurely before they were refused. */
const TOO_OLD = { Bun: "1.3.14", Deno: "2.7.14", "Node.js": "22.17.0" };

/** Runs real releases: the oldest that the manual names, and some from before them. */
export function testVersions(project, installed) {
  async function commandOf(name, version) {
    if (name === "Node.js") return [installNode(version)];
    const [program, ...flags] = name === "Deno" ? DENO : ["bun"];
    const { dir, output } = project();
    await output(["bun", "add", "--trust", `${program}@${version}`]);
    return [join(dir, "node_modules/.bin", program), ...flags];
  }

  describe.each(["Bun", "Deno", ...(HAS_NODE ? ["Node.js"] : [])])("%s", (name) => {
    const { dir, output, start, hibana } = installed;
    let [oldest, tooOld] = [[], []];
    beforeAll(async () => {
      [oldest, tooOld] = await Promise.all([commandOf(name, oldestOf(name)), commandOf(name, TOO_OLD[name])]);
    }, INSTALL_MS);

    test("at its oldest runs jobs, formats, a cluster, the shell and the history", async () => {
      expect(await output([...oldest, "job.ts"])).toBe(shown["output.txt"]);
      cpSync(join(ROOT, "test/fixtures/round-trip.ts"), join(dir, "round-trip.ts"));
      expect(await output([...oldest, "round-trip.ts", join(dir, `oldest ${name}`)])).toBe("ok\n");
      const flags = ["--name", `oldest ${name}`, "--master", "local-cluster[1,1,256]"];
      expect(await output([...oldest, hibana, "run", ...flags, "job.ts"])).toBe(shown["output.txt"]);
      const input = "const factor = 7;\nawait sc.range(0, 4).map((n) => n * factor).sum()\n";
      expect(await output([...oldest, hibana, "shell"], { input })).toBe("42\n");
      const [url] = await start([...oldest, hibana, "history", "--port", "0"]).says(/http\S+(?=\n)/);
      await until(async () => (await getJson(url, "/apps")).some((app) => app.name === `oldest ${name}`));
    });

    test("from before that is refused by a job and by the command", async () => {
      const refusal = `Hibana needs ${name} ${oldestOf(name)} or later, and this is ${TOO_OLD[name]}.`;
      for (const words of [["imports.js"], [hibana, "history"]])
        await expect(output([...tooOld, ...words])).rejects.toThrow(refusal);
    });
  });
}
