import { type ClusterStatus, findJob } from "@hibana/cluster";
import { flag } from "@hibana/core";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { command } from "./parse.ts";
import { EXAMPLE_CLUSTER } from "./run.ts";
import { target, withAdmin } from "./target.ts";

/** Names are users' text, and must not steer the terminal. */
function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, " ");
}

function table(rows: readonly (readonly (string | number)[])[]): string {
  const cells = rows.map((row) => row.map((cell) => plain(String(cell)).split("\n")[0]));
  const widths = cells[0].map((_, column) => Math.max(...cells.map((row) => row[column].length)));
  const lines = cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column])).join("  "));
  return lines.map((line) => line.trimEnd()).join("\n");
}

function describeCluster({ masterId, state, nodes, jobs, tables = [] }: ClusterStatus, hasWorkers: boolean): string {
  const mebibytes = (bytes: number): number => Math.round(bytes / 2 ** 20);
  const asHeading = (label: string): string => (label === "MiB" ? label : label.toUpperCase());
  const workers = nodes.map((node) => [
    node.id,
    node.host,
    node.state,
    `${node.coresUsed}/${node.cores}`,
    `${mebibytes(node.memoryUsedBytes)}/${mebibytes(node.memoryBytes)}`,
  ]);
  const shown = [
    hasWorkers || workers.length > 0 ? [["WORKER", "HOST", "STATE", "CORES", "MiB"], ...workers] : [],
    [["JOB", "NAME", "STATE", "CORES", "DETAIL"], ...jobs.map((it) => [it.id, it.name, it.state, it.cores, it.detail])],
    ...tables.map(({ columns, rows }) => (rows.length > 0 ? [columns.map(asHeading), ...rows] : [])),
  ];
  return [`${masterId} is ${state}.`, ...shown.filter((rows) => rows.length > 0).map(table)].join("\n\n");
}

const id = { name: "id", doc: "A driver's or an application's id." };
const ofOneJob = {
  examples: ["driver-20270102093000-1f2e3d4c"],
  operands: [{ ...id, ifMissing: "Missing argument <id>" }],
  flags: target,
};

export const status = command({
  summary: "Show the cluster, or one driver or application.",
  examples: ["", `${EXAMPLE_CLUSTER} --json`],
  operands: [id],
  flags: { ...target, json: flag(false, "Print JSON.") },
  run: (input) =>
    withAdmin(input, (admin, { daemons }) =>
      Effect.gen(function* () {
        const cluster = yield* admin.status;
        const job = input.operands.length > 0 ? yield* findJob(cluster, input.operands[0]) : undefined;
        if (input.flags.json) yield* Console.log(JSON.stringify(job ?? cluster));
        else if (job) yield* Console.log(plain(`${job.id} (${job.name}): ${job.state}\n${job.detail}`).trim());
        else yield* Console.log(describeCluster(cluster, daemons !== undefined));
      }),
    ),
});

export const kill = command({
  ...ofOneJob,
  summary: "Kill a driver or an application.",
  run: (input) =>
    withAdmin(input, (admin) =>
      Effect.gen(function* () {
        yield* Console.log(yield* admin.kill(yield* findJob(yield* admin.status, input.operands[0])));
      }),
    ),
});

export const logs = command({
  ...ofOneJob,
  summary: "Print a driver's output, or that of an application's executors.",
  run: (input) => withAdmin(input, (admin) => admin.printLogs(input.operands[0])),
});
