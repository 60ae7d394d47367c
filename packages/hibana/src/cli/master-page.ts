import { readFileSync } from "node:fs";
import { GetStatus, Messaging, urlOf } from "@hibana/cluster";
import { Config } from "@hibana/core";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";

const ANNOUNCEMENT = "The cluster's page is at ";

/** The line of a master's log that says where its page is, if it serves one. */
export function pageAnnouncedIn(logFile: string): string | undefined {
  return readFileSync(logFile, "utf8")
    .split("\n")
    .findLast((line) => line.startsWith(ANNOUNCEMENT));
}

/** Every master serves the leader's view. A master that cannot serve its page still does its job. */
export const serveMasterPage: Effect.Effect<void, never, Messaging | Config | Scope.Scope> = Effect.gen(function* () {
  if (!(yield* Config).get("master.ui.enabled")) return;
  const messaging = yield* Messaging;
  const { clusterSite, serve } = yield* Effect.promise(() => import("@hibana/ui/web/index"));
  const status = Effect.orElseSucceed(messaging.request(GetStatus, null), () => undefined);
  const site = clusterSite(urlOf(messaging.cluster), () => Effect.runPromise(status));
  yield* Console.error(
    yield* Effect.match(serve(site, "master.ui.port"), {
      onFailure: ({ message }) => message,
      onSuccess: (url) => ANNOUNCEMENT + url,
    }),
  );
});
