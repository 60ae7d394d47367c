import { Pulse } from "@hibana/cluster";
import type { V1Pod } from "@kubernetes/client-node";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Api, ApiError, PodEvent, Stored } from "./client.ts";

const PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5000;

export interface PodFollower {
  /** Every pod that there is now. */
  listed(pods: readonly Stored<V1Pod>[]): void;
  changed(pod: Stored<V1Pod>, isGone: boolean): void;
}

/**
 * Reports pods until the scope closes. A watch that ends is resumed where it stopped, and one that has expired starts
 * again from a new list. Only the first list can fail.
 */
export function followPods(
  api: Api,
  selector: string,
  follower: PodFollower,
): Effect.Effect<void, ApiError, Scope.Scope> {
  const pulse = new Pulse();
  let version = "";
  let failures = 0;
  const list = Effect.map(api.list("pods", selector), ({ metadata, items }) => {
    version = metadata.resourceVersion;
    follower.listed(items);
  });
  const onEvent = ({ type, object }: PodEvent): void => {
    version = object.metadata.resourceVersion;
    failures = 0;
    if (type !== "BOOKMARK") follower.changed(object, type === "DELETED");
  };
  const watch = Effect.suspend(() => api.watchPods(selector, version, onEvent)).pipe(
    Effect.catchIf(
      ({ status }) => status === 410,
      () => list,
    ),
    Effect.match({ onFailure: () => ++failures, onSuccess: () => 0 }),
    Effect.flatMap((count) => pulse.wait(Math.min(LONGEST_PAUSE_MS, PAUSE_MS * 2 ** count))),
  );
  return Effect.zipLeft(list, Effect.forkScoped(Effect.interruptible(Effect.forever(watch))));
}
