// Runs the workloads on Hibana and on Spark in turn, checks that the answers are equal, and prints a table.
// Usage: bun bench/compare.ts [--scale 1] [--seed 1] [--runs 3] [--data DIR] [--cluster] [--deno] [--duckdb] [WORKLOAD...]
import { parseArgs } from "node:util";
import {
  assertSameAnswer,
  COMPARISON_TITLES,
  comparisonCells,
  DATA_WORKLOADS,
  here,
  hibanaOnBun,
  inputs,
  measure,
  type Peer,
  printHeader,
  printRow,
  spark,
} from "./peers.ts";

const SQL_WORKLOADS = ["wordcount", "sort", "join", "sessions", "logs"];

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    scale: { type: "string", default: "1" },
    seed: { type: "string", default: "1" },
    runs: { type: "string", default: "3" },
    data: { type: "string" },
    cluster: { type: "boolean" },
    deno: { type: "boolean" },
    duckdb: { type: "boolean" },
  },
});
const names = positionals.length > 0 ? positionals : [...DATA_WORKLOADS, "tasks", "jobs", "startup"];
const runs = Number(options.runs);

const dir = options.data ?? inputs(options.scale, options.seed);

// Both engines read this setting: two threads, or two worker processes of one core each.
process.env.PEER_MASTER ??= options.cluster ? "local-cluster[2,1,4096]" : "local[2]";

const deno: Peer = {
  name: "Hibana on Deno",
  command: [here("../node_modules/.bin/deno"), "run", "-A", here("hibana-peer.ts")],
};
const duckdb: Peer = { name: "DuckDB", command: [process.execPath, here("duckdb-peer.ts")] };
const others = [...(options.deno ? [deno] : []), ...(options.duckdb ? [duckdb] : [])];

const ratios: number[] = [];
printHeader([...COMPARISON_TITLES, ...others.map((peer) => `${peer.name} (s)`)]);
for (const name of names) {
  const ours = await measure(hibanaOnBun, dir, runs, name);
  const theirs = await measure(spark, dir, runs, name);
  assertSameAnswer(name, ours, spark, theirs);
  const cells = comparisonCells(name, ours, theirs);
  for (const peer of others) {
    const other = peer === duckdb && !SQL_WORKLOADS.includes(name) ? undefined : await measure(peer, dir, runs, name);
    if (other) assertSameAnswer(name, ours, peer, other);
    cells.push(other?.seconds.toFixed(2) ?? "");
  }
  printRow(cells);
  if (DATA_WORKLOADS.includes(name)) ratios.push(theirs.seconds / ours.seconds);
}
if (ratios.length > 1) {
  const mean = ratios.reduce((product, ratio) => product * ratio) ** (1 / ratios.length);
  console.log(
    `\nAll answers are equal. Geometric mean of the ${ratios.length} data workloads: ${mean.toFixed(2)} times as fast.`,
  );
}
