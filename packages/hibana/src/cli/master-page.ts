import { readFileSync } from "node:fs";
import { hostname } from "node:os";
import { type ClusterStatus, GetStatus, Messaging, urlOf } from "@hibana/cluster";
import { type ClusterError, Config } from "@hibana/core";
import type { Reply } from "@hibana/ui/web/reply";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { pageFrom, pageFromHere } from "./recorded-pages.ts";

const ANNOUNCEMENT = "The cluster's page is at ";

/** The line of a master's log that says where its page is, if it serves one. */
export function pageAnnouncedIn(logFile: string): string | undefined {
  return readFileSync(logFile, "utf8")
    .split("\n")
    .findLast((line) => line.startsWith(ANNOUNCEMENT));
}

/** A page of an application's history: from this machine's disk, or else from a worker on its driver's machine. */
const recordedPage = Effect.fnUntraced(function* ({ jobs, nodes }: ClusterStatus, id: string, path: string) {
  const { history, host, driverId } = jobs.find(({ about }) => about?.applicationId === id)?.about ?? {};
  if (!history) return undefined;
  const used = jobs.find((job) => job.id === driverId)?.workers ?? [];
  const near = nodes.filter((node) => used.includes(node.id) || node.host === host);
  const sources: Array<Effect.Effect<Reply, ClusterError, Messaging | Config>> = [
    ...(host === hostname() ? [pageFromHere({ history, path })] : []),
    ...near.map((node) => pageFrom(node.id, { history, path })),
  ];
  for (const source of sources) {
    const reply = yield* source;
    if (reply.status !== 404) return reply;
  }
  return undefined;
});

/** Every master serves the leader's view. A master that cannot serve its page still does its job. */
export const serveMasterPage: Effect.Effect<void, never, Messaging | Config | Scope.Scope> = Effect.gen(function* () {
  if (!(yield* Config).get("master.ui.enabled")) return;
  const messaging = yield* Messaging;
  const { clusterSite, serve } = yield* Effect.promise(() => import("@hibana/ui/web/index"));
  const run = Runtime.runPromise(yield* Effect.runtime<Messaging | Config>());
  const status = Effect.catchTag(messaging.request(GetStatus, null), "NoAnswer", () => Effect.succeed(undefined));
  const site = clusterSite(urlOf(messaging.cluster), {
    status: () => run(status),
    recordedPage: (view, id, path) => run(recordedPage(view, id, path)),
  });
  yield* Console.error(
    yield* Effect.match(serve(site, "master.ui.port"), {
      onFailure: ({ message }) => message,
      onSuccess: (url) => ANNOUNCEMENT + url,
    }),
  );
});
