import { ClusterError, type Config } from "@hibana/core";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { listLogs, readLog } from "../agent/logs.ts";
import { GetStatus, KillJob, SubmitDriver } from "../master/admin.ts";
import { type ClusterAdmin, findJob } from "../provider.ts";
import { dropArchive, putArchive } from "./archives.ts";
import { Messaging, patiently } from "./messaging.ts";

/** Asks a cluster's leading master, and its workers for their logs. */
export function natsAdmin(messaging: Messaging["Type"]): ClusterAdmin {
  const status = patiently(messaging.request(GetStatus, null));
  const containersOn = (nodeId: string, ownerId: string): Effect.Effect<(readonly [string, string])[]> =>
    messaging.request(listLogs(nodeId), ownerId).pipe(
      Effect.map((ids) => ids.map((containerId) => [containerId, nodeId] as const)),
      Effect.tapErrorTag("NoAnswer", () => Console.error(`${nodeId} does not answer.`)),
      Effect.orElseSucceed(() => []),
    );
  const printLog = (nodeId: string, ownerId: string, containerId: string): Effect.Effect<void, ClusterError, Config> =>
    Effect.gen(function* () {
      for (let offset = 0; ; ) {
        const piece = yield* patiently(messaging.request(readLog(nodeId), { ownerId, containerId, offset }));
        const bytes = Buffer.from(piece, "base64");
        if (bytes.length === 0) return;
        yield* Effect.promise(() => new Promise((resolve) => process.stdout.write(bytes, resolve)));
        offset += bytes.length;
      }
    });
  return {
    status,
    kill: ({ id }) =>
      Effect.flatMap(patiently(messaging.request(KillJob, id)), ({ accepted, message }) =>
        accepted ? Effect.succeed(message) : new ClusterError({ message }),
      ),
    printLogs: Effect.fnUntraced(function* (id) {
      const cluster = yield* status;
      const listed = yield* Effect.forEach(cluster.nodes, (node) => containersOn(node.id, id), { concurrency: 32 });
      // Workers that share a folder all list what is in it, so only the host is certain.
      const hosts = new Map(cluster.nodes.map((node) => [node.id, node.host]));
      const found = [...new Map(listed.flat())].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
      if (found.length === 0)
        yield* Console.error(`No worker has a log of ${id}, which is ${(yield* findJob(cluster, id)).state}.`);
      for (const [containerId, nodeId] of found) {
        yield* Console.error(`== ${containerId} on ${hosts.get(nodeId)} ==`);
        yield* printLog(nodeId, id, containerId);
      }
    }),
    submit: (submission, archive) =>
      Effect.gen(function* () {
        // A master has made the store by the time that it answers.
        yield* status;
        yield* putArchive(submission.driverId, archive);
        const { accepted, message } = yield* patiently(messaging.request(SubmitDriver, submission));
        if (!accepted) yield* Effect.zipRight(dropArchive(submission.driverId), new ClusterError({ message }));
      }).pipe(Effect.provideService(Messaging, messaging)),
  };
}
