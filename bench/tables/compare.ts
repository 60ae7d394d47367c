// Runs the table queries on Hibana (Bun and Deno), Spark SQL and DuckDB in turn, checks that the answers are equal, and
// prints a table for each set of eight. `--data` names a folder that has the files of the queries that are run.
// Usage: bun bench/tables/compare.ts [--scale 1] [--seed 1] [--runs 5] [--data DIR] [--no-spark] [--node]
//   [first|further|QUERY...]
import { execFileSync } from "node:child_process";
import { existsSync, renameSync } from "node:fs";
import { parseArgs } from "node:util";
import { here, measure, onNode, type Peer, printHeader, printRow } from "../peers.ts";
import { firstQueries, furtherQueries } from "./workloads.ts";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  allowNegative: true,
  options: {
    scale: { type: "string", default: "1" },
    seed: { type: "string", default: "1" },
    runs: { type: "string", default: "5" },
    data: { type: "string" },
    node: { type: "boolean" },
    spark: { type: "boolean", default: true },
  },
});

const sets = { first: Object.keys(firstQueries), further: Object.keys(furtherQueries) };
const unknown = positionals.find((name) => !Object.entries(sets).flat(2).includes(name));
if (unknown) throw new Error(`There is no query "${unknown}". Choose from ${Object.entries(sets).flat(2).join(", ")}.`);

const hibana: Peer = { name: "Hibana", command: [process.execPath, here("tables/hibana-peer.ts")] };
const others: Peer[] = [
  { name: "Deno", command: [here("../node_modules/.bin/deno"), "run", "-A", here("tables/hibana-peer.ts")] },
  ...(options.node ? [onNode("Node.js", "tables/hibana-peer.ts")] : []),
  ...(options.spark ? [{ name: "Spark SQL", command: [here("tables/spark-sql-peer")] }] : []),
  { name: "DuckDB", command: [process.execPath, here("tables/duckdb-peer.ts")] },
];

function filesOf(set: string): string {
  const dir = here(`../.cache/bench/tables-${set}-scale-${options.scale}-seed-${options.seed}`);
  if (!existsSync(dir)) {
    console.error(`Generating the inputs in ${dir}`);
    execFileSync(process.execPath, [here("tables/generate.mjs"), `${dir}.partial`, options.scale, options.seed, set]);
    renameSync(`${dir}.partial`, dir);
  }
  return dir;
}

/** Engines add floats in different orders. */
function isSameAnswer(ours: string, theirs: string): boolean {
  const [a, b] = [ours, theirs].map((answer) => answer.split(" ").map(Number));
  return a.length === b.length && a.every((value, index) => Math.abs(value - b[index]) <= 1e-9 * Math.abs(value));
}

for (const [set, all] of Object.entries(sets)) {
  const names = all.filter((name) => positionals.length === 0 || [set, name].some((one) => positionals.includes(one)));
  if (names.length === 0) continue;
  const dir = options.data ?? filesOf(set);
  const ratios = others.map(() => 1);
  const titles = others.flatMap(({ name }) => [`${name} (s)`, `${name} ÷ Hibana`]);
  printHeader(["Query", "Hibana (s)", ...titles]);
  for (const name of names) {
    const ours = await measure(hibana, dir, Number(options.runs), name);
    const cells: string[] = [];
    for (const [index, peer] of others.entries()) {
      const theirs = await measure(peer, dir, Number(options.runs), name);
      if (!isSameAnswer(ours.answer, theirs.answer))
        throw new Error(`${name}: Hibana answered "${ours.answer}", and ${peer.name} "${theirs.answer}"`);
      ratios[index] *= (theirs.seconds / ours.seconds) ** (1 / names.length);
      cells.push(theirs.seconds.toFixed(3), (theirs.seconds / ours.seconds).toFixed(2));
    }
    printRow([name, ours.seconds.toFixed(3), ...cells]);
  }
  printRow(["Geometric mean", "", ...ratios.flatMap((ratio) => ["", ratio.toFixed(2)])]);
  console.log("\nAll answers are equal.\n");
}
