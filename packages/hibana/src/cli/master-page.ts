import { GetStatus, Messaging, urlOf } from "@hibana/cluster";
import { Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";

/** Every master serves the leader's view. A master that cannot serve its page still does its job. */
export const serveMasterPage: Effect.Effect<void, never, Messaging | Config | Scope.Scope> = Effect.gen(function* () {
  if (!(yield* Config).get("master.ui.enabled")) return;
  const messaging = yield* Messaging;
  const { clusterSite, serve } = yield* Effect.promise(() => import("@hibana/ui/web/index"));
  const status = Effect.orElseSucceed(messaging.request(GetStatus, null), () => undefined);
  const site = clusterSite(urlOf(messaging.cluster), () => Effect.runPromise(status));
  console.error(
    yield* Effect.match(serve(site, "master.ui.port"), {
      onFailure: ({ message }) => message,
      onSuccess: (url) => `The cluster's page is at ${url}`,
    }),
  );
});
