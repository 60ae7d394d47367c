import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runScript } from "../support/scripts.ts";

const root = join(import.meta.dir, "../..");

/** The example's ranks, by the same formula over plain arrays. */
function pageRanks() {
  const edges = readFileSync(join(root, "examples/data/links.txt"), "utf8")
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line.split(" "));
  const outDegree = (page) => edges.filter(([from]) => from === page).length;
  let ranks = new Map(edges.flat().map((page) => [page, 1]));
  const received = (page) =>
    edges.reduce((sum, [from, to]) => sum + (to === page ? ranks.get(from) / outDegree(from) : 0), 0);
  for (let round = 0; round < 20; round++)
    ranks = new Map([...ranks.keys()].map((page) => [page, 0.15 + 0.85 * received(page)]));
  const best = [...ranks].sort((a, b) => b[1] - a[1] || b[0].localeCompare(a[0])).slice(0, 5);
  return best.map(([page, rank]) => `${page} ${rank.toFixed(4)}`);
}

test.each([
  [
    "log-analysis",
    [
      "7 requests from 3 clients, 1 unreadable",
      "status 200: 3",
      ...[201, 304, 404, 500].map((status) => `status ${status}: 1`),
      "9000 bytes: /app.js",
      "2400 bytes: /",
      "380 bytes: /orders",
    ],
  ],
  ["pagerank", pageRanks()],
  ["kmeans", ["0, 0", "10, 20", "20, 40"]],
  ["connected-components", ["3 components", "a: 5 nodes", "x: 3 nodes", "p: 2 nodes"]],
  ["api-enrichment", ["BR 20000", "JP 19000", "NG 20000", "unknown 1000"]],
])("the example %s prints its answer", async (name, lines) => {
  const result = await runScript("Bun", [join(root, `examples/${name}.ts`)]);
  expect(result).toEqual({ code: 0, stderr: "", stdout: `${lines.join("\n")}\n` });
});

const wordcount = (...paths) => runScript("Bun", [join(root, "examples/wordcount.ts"), ...paths]);

test("wordcount reads the manual by default", async () => {
  const { code, stderr, stdout } = await wordcount();
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(/^ +\d+ the$/m);
});

test("wordcount counts the files that it is given", async () => {
  const path = join(root, "LICENSE");
  const words = readFileSync(path, "utf8")
    .toLowerCase()
    .match(/\w+(?:'\w+)?/g);
  expect((await wordcount(path)).stdout).toContain(`\n${words.length} words, ${new Set(words).size} distinct`);
});
