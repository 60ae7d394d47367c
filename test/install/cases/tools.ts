import { beforeAll, describe, expect, test } from "bun:test";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { HAS_NODE } from "../../support/runtimes.ts";
import { INSTALL_MS, manifest, RUNTIMES, shown } from "../package.ts";

const TOOLS = [
  "vitest@5.1.2",
  "esbuild@0.28.2",
  `papaparse@${manifest.dependencies.papaparse}`,
  ...["dayjs", "zod"].map((name) => `${name}@${manifest.devDependencies[name]}`),
];

const NODE_TEST = `import { equal } from "node:assert/strict";
import { test } from "node:test";
import { createContext } from "hibana";
import { dailyTotals, Order } from "./src/orders";

test("totals", async () => {
  await using sc = await createContext({ master: "local[1]" });
  equal(String(await dailyTotals(sc.parallelize([new Order("2024-03-02", 200)]), "D MMM").first()), "2 Mar,250");
});`;

/** Has a class, an enum, a package that is set up and a module that the bundler takes in. */
const REPORT = `import { createContext } from "hibana";
import { dailyTotals, Order } from "./src/orders";

createContext({ master: "local[1]" }).then(async (sc) => {
  console.log(String(await dailyTotals(sc.parallelize([new Order("2024-03-02", 200)]), "D MMM").first()));
});`;

/** Runs the project in ../sample under other test runners, and from bundles. */
export function testTools(project, tarball) {
  const { dir, output, script } = project({ "job.ts": shown["job.ts"], "report.ts": REPORT });

  describe.skipIf(!HAS_NODE)("the sample project", () => {
    beforeAll(async () => {
      cpSync(join(import.meta.dir, "../sample"), dir, { recursive: true });
      writeFileSync(join(dir, "vitest.config.ts"), shown["vitest.config.ts"]);
      await output(["bun", "add", await tarball(), ...TOOLS]);
    }, INSTALL_MS);

    test.each(shown["vitest.sh"].trim().split("\n"))("passes its tests with %s", async (line) => {
      expect(await script(`${line} --testTimeout 120000 --hookTimeout 120000`)).toMatch(/Tests +7 passed \(7\)/);
    });

    test("passes them with bun test too", async () => {
      expect(await script("bun test --preload hibana/preload --timeout 120000 ./src 2>&1")).toMatch(/ 7 pass\n 0 fail/);
    });

    test("is told to add the plugin, under Vitest without it", async () => {
      writeFileSync(join(dir, "bare.config.ts"), "export default {};");
      await expect(script("npx vitest run --config bare.config.ts --testTimeout 120000 orders")).rejects.toThrow(
        'Add `plugins: [import("hibana/vitest")]` to vitest.config.ts.',
      );
    });

    test("is told which pool to use", async () => {
      await expect(script("npx vitest run --pool vmThreads orders")).rejects.toThrow("Use forks or threads.");
    });

    test("passes a test under node --test", async () => {
      writeFileSync(join(dir, "totals.test.ts"), NODE_TEST);
      expect(await script(`${shown["node-test.sh"].trim()} totals.test.ts`)).toMatch(/pass 1\n. fail 0/);
    });

    test("runs from the manual's bundles, on each runtime", async () => {
      await script(shown["bundle.sh"]);
      for (const [, command] of RUNTIMES) {
        for (const file of ["out/bun.js", "out/esbuild.js"])
          expect(await output([...command, file])).toBe(shown["output.txt"]);
      }
    });

    test.each([
      ["bun", "bun build --target=bun --packages=external --minify", "js"],
      ["node", "npx esbuild --bundle --platform=node --packages=external --format=esm --minify --keep-names", "js"],
      ["node", "npx esbuild --bundle --platform=node --packages=external", "cjs"],
      ["npx hibana run", "bun build --target=bun --packages=external --format=cjs", "cjs"],
    ])("runs on %s after %s", async (runtime, build, extension) => {
      const file = `out/report.${extension}`;
      await script(`${build} report.ts --outfile=${file}`);
      expect(await script(`${runtime} ${file}`)).toBe("2 Mar,250\n");
    });

    test.each([
      "bun build job.ts --target=bun --outdir=full && bun full/job.js",
      "bun build job.ts --target=node --outdir=full && node full/job.js",
      "bun build job.ts --compile --outfile=compiled && ./compiled",
      "npx esbuild job.ts --bundle --platform=node --format=esm --outdir=full && node full/job.js",
      "npx esbuild report.ts --bundle --platform=node --outfile=full/report.cjs && node full/report.cjs",
    ])("is told what to change after %s", async (line) => {
      await expect(script(line)).rejects.toThrow(/Hibana cannot be part of a bundle.*--packages=external/);
    });
  });
}
