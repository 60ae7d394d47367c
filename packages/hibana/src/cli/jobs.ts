import * as Args from "@effect/cli/Args";
import * as Command from "@effect/cli/Command";
import * as Options from "@effect/cli/Options";
import {
  type ClusterStatus,
  GetStatus,
  type JobStatus,
  KillJob,
  listLogs,
  Messaging,
  patiently,
  readLog,
} from "@hibana/cluster";
import type { KubernetesAdmin } from "@hibana/cluster-kubernetes";
import { ClusterError, type Config, didYouMean } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { isKubernetes } from "../cluster/managers.ts";
import { onTarget, target } from "./settings.ts";

const id = Args.text({ name: "id" }).pipe(Args.withDescription("A driver's or an application's id."));

const getStatus = Effect.flatMap(Messaging, (messaging) => patiently(messaging.request(GetStatus, null)));

function findJob({ jobs }: ClusterStatus, id: string): Effect.Effect<JobStatus, ClusterError> {
  const job = jobs.find((job) => job.id === id);
  const hint = (): string =>
    didYouMean(
      id,
      jobs.map((job) => job.id),
    );
  return job ? Effect.succeed(job) : new ClusterError({ message: `The master knows of no ${id}.${hint()}` });
}

function findPodJob(admin: KubernetesAdmin, id: string): Effect.Effect<JobStatus, ClusterError> {
  return Effect.flatMap(admin.status, (cluster) => findJob(cluster, id));
}

/** Names are users' text, and must not steer the terminal. */
function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, " ");
}

function table(rows: readonly (readonly (string | number)[])[]): string {
  const cells = rows.map((row) => row.map((cell) => plain(String(cell)).split("\n")[0]));
  const widths = cells[0].map((_, column) => Math.max(...cells.map((row) => row[column].length)));
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

function describeCluster({ masterId, state, nodes, jobs, tables = [] }: ClusterStatus): string {
  const mebibytes = (bytes: number): number => Math.round(bytes / 2 ** 20);
  const asHeading = (label: string): string => (label === "MiB" ? label : label.toUpperCase());
  const workers = nodes.map((node) => [
    node.id,
    node.host,
    node.state,
    `${node.coresUsed}/${node.cores}`,
    `${mebibytes(node.memoryUsedBytes)}/${mebibytes(node.memoryBytes)}`,
  ]);
  return [
    `${masterId} is ${state}.`,
    ...(workers.length > 0 || !isKubernetes(masterId)
      ? [table([["WORKER", "HOST", "STATE", "CORES", "MiB"], ...workers])]
      : []),
    table([
      ["JOB", "NAME", "STATE", "CORES", "DETAIL"],
      ...jobs.map((job) => [job.id, job.name, job.state, job.cores, job.detail]),
    ]),
    ...tables.flatMap(({ columns, rows }) => (rows.length > 0 ? table([columns.map(asHeading), ...rows]) : [])),
  ].join("\n\n");
}

const json = Options.boolean("json").pipe(Options.withDescription("Print JSON."));

export const status = Command.make("status", { ...target, json, id: Args.optional(id) }, (options) =>
  Effect.gen(function* () {
    const cluster = yield* onTarget(options, getStatus, (admin) => admin.status);
    const job = Option.isSome(options.id) ? yield* findJob(cluster, options.id.value) : undefined;
    if (options.json) console.log(JSON.stringify(job ?? cluster));
    else
      console.log(
        job ? plain(`${job.id} (${job.name}): ${job.state}\n${job.detail}`).trim() : describeCluster(cluster),
      );
  }),
);

export const kill = Command.make("kill", { ...target, id }, (options) =>
  Effect.gen(function* () {
    yield* findJob(yield* getStatus, options.id);
    const { accepted, message } = yield* patiently((yield* Messaging).request(KillJob, options.id));
    if (!accepted) return yield* new ClusterError({ message });
    console.log(message);
  }).pipe((effect) => onTarget(options, effect, (admin) => Effect.flatMap(findPodJob(admin, options.id), admin.kill))),
);

function printLog(
  nodeId: string,
  ownerId: string,
  containerId: string,
): Effect.Effect<void, ClusterError, Messaging | Config> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    console.error(`== ${containerId} on ${nodeId} ==`);
    for (let offset = 0; ; ) {
      const bytes = Buffer.from(
        yield* patiently(messaging.request(readLog(nodeId), { ownerId, containerId, offset })),
        "base64",
      );
      if (bytes.length === 0) return;
      yield* Effect.promise(() => new Promise((resolve) => process.stdout.write(bytes, resolve)));
      offset += bytes.length;
    }
  });
}

export const logs = Command.make("logs", { ...target, id }, (options) =>
  Effect.gen(function* () {
    const messaging = yield* Messaging;
    const cluster = yield* getStatus;
    const ask = ({ id: nodeId }: { readonly id: string }): Effect.Effect<(readonly [string, string])[]> =>
      messaging.request(listLogs(nodeId), options.id).pipe(
        Effect.tapErrorTag("NoAnswer", () => Effect.sync(() => console.error(`${nodeId} does not answer.`))),
        Effect.match({
          onFailure: () => [],
          onSuccess: (ids) => ids.map((containerId) => [containerId, nodeId] as const),
        }),
      );
    // Workers that share a folder all list what is in it.
    const found = new Map((yield* Effect.forEach(cluster.nodes, ask, { concurrency: 32 })).flat());
    if (found.size === 0)
      console.error(`No worker has a log of ${options.id}, which is ${(yield* findJob(cluster, options.id)).state}.`);
    const inOrder = [...found].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    for (const [containerId, nodeId] of inOrder) yield* printLog(nodeId, options.id, containerId);
  }).pipe((effect) =>
    onTarget(options, effect, (admin) => Effect.flatMap(findPodJob(admin, options.id), admin.printLogs)),
  ),
);
