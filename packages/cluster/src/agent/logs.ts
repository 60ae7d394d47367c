import { open, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type { ClusterError } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { attempt } from "../attempt.ts";
import type { Channel } from "../nats/channel.ts";
import { Messaging } from "../nats/messaging.ts";
import { Count, Id } from "../schemas.ts";

const CHUNK_BYTES = 256 * 1024;
const LOG = ".log";

/** The containers of an application or driver that have a log on this node. */
export function listLogs(nodeId: string): Channel<string, readonly string[]> {
  return { subject: `node.${nodeId}.logs`, request: Id, reply: Schema.Array(Id) };
}

const LogPiece = Schema.Struct({ ownerId: Id, containerId: Id, offset: Count });

/** The next piece of a log, in base64. It is empty at the end. */
export function readLog(nodeId: string): Channel<typeof LogPiece.Type, string> {
  return { subject: `node.${nodeId}.log`, request: LogPiece, reply: Schema.String };
}

export function logFile(logDir: string, ownerId: string, containerId: string): string {
  return join(logDir, ownerId, containerId + LOG);
}

async function logsOf(logDir: string, ownerId: string): Promise<string[]> {
  const names = await readdir(join(logDir, ownerId)).catch(() => []);
  return names.filter((name) => name.endsWith(LOG)).map((name) => name.slice(0, -LOG.length));
}

export function serveLogs(nodeId: string, logDir: string): Effect.Effect<void, never, Messaging | Scope.Scope> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    yield* messaging.serve(listLogs(nodeId), (ownerId) => Effect.promise(() => logsOf(logDir, ownerId)));
    yield* messaging.serve(readLog(nodeId), ({ ownerId, containerId, offset }) =>
      attempt(`read the log of ${containerId}`, async () => {
        const file = await open(logFile(logDir, ownerId, containerId));
        const { buffer, bytesRead } = await file
          .read(Buffer.alloc(CHUNK_BYTES), 0, CHUNK_BYTES, offset)
          .finally(() => file.close());
        return buffer.toString("base64", 0, bytesRead);
      }),
    );
  });
}

/** Removes the logs of every owner that is not running here and has written nothing since `cutoffMs`. */
export function removeOldLogs(
  logDir: string,
  cutoffMs: number,
  isLive: (ownerId: string) => boolean,
): Effect.Effect<void, ClusterError> {
  return attempt("remove old logs", async () => {
    for (const ownerId of await readdir(logDir)) {
      const files = (await logsOf(logDir, ownerId)).map((containerId) => logFile(logDir, ownerId, containerId));
      const times = await Promise.all(files.map(async (file) => (await stat(file)).mtimeMs));
      const isOld = times.length > 0 && times.every((time) => time < cutoffMs);
      if (isOld && !isLive(ownerId)) await rm(join(logDir, ownerId), { recursive: true, force: true });
    }
  });
}
