import { type ClusterStatus, findJob, type JobStatus } from "@hibana/cluster";
import { flag } from "@hibana/core";
import { duration, shorten, statusWord } from "@hibana/ui/format";
import * as Clock from "effect/Clock";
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

function mebibytes(bytes: number): number {
  return Math.round(bytes / 2 ** 20);
}

function moment(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}

/** Columns that no job has anything for are left out. */
function jobRows(jobs: readonly JobStatus[], now: number): Array<Array<string | number>> {
  const always = ["JOB", "NAME", "STATE", "CORES", "DETAIL"];
  const cells: Record<string, (job: JobStatus) => string | number | undefined> = {
    JOB: ({ id }) => id,
    NAME: ({ name }) => shorten(name, 48),
    STATE: ({ state }) => statusWord(state),
    CORES: ({ cores }) => cores,
    MiB: ({ memoryBytes }) => memoryBytes && mebibytes(memoryBytes),
    QUEUE: ({ queue }) => queue,
    STARTED: ({ startTime }) => startTime && moment(startTime),
    DURATION: ({ startTime, endTime = now }) => startTime && duration(Math.max(0, endTime - startTime)),
    DETAIL: ({ detail, state, endTime }) =>
      detail || (state === "finished" && endTime ? `finished at ${moment(endTime)}` : ""),
  };
  const shown = Object.entries(cells).filter(([label, cell]) => always.includes(label) || jobs.some(cell));
  return [shown.map(([label]) => label), ...jobs.map((job) => shown.map(([, cell]) => cell(job) ?? ""))];
}

function describeJob({ id, name, state, detail, startTime, endTime, workers, about }: JobStatus): string {
  const ran =
    startTime && endTime
      ? `, and ${state === "finished" ? state : "ended"} after ${duration(endTime - startTime)}`
      : "";
  const lines = [
    `${id} (${name}): ${statusWord(state)}`,
    detail,
    startTime && `It started at ${moment(startTime)}${ran}.`,
    workers?.length && `Workers: ${workers.join(", ")}`,
    !endTime && about?.uiUrl && `Web UI: ${about.uiUrl} on ${about.host}`,
    about?.history && `History: ${about.applicationId} in ${about.history.dir} on ${about.host}`,
  ];
  return plain(lines.filter(Boolean).join("\n"));
}

function describeCluster(cluster: ClusterStatus, hasWorkers: boolean, now: number): string {
  const { masterId, state, nodes, deadNodes = [], jobs, tables = [] } = cluster;
  const dead = deadNodes.map((node) => [node.id, node.host, node.state, moment(node.endTime), node.detail]);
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
    dead.length > 0 ? [["FORMER WORKER", "HOST", "STATE", "SINCE", "DETAIL"], ...dead] : [],
    jobRows(jobs, now),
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
        else if (job) yield* Console.log(describeJob(job));
        else yield* Console.log(describeCluster(cluster, daemons !== undefined, yield* Clock.currentTimeMillis));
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
