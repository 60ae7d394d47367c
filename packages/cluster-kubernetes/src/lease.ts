import { Pulse } from "@hibana/cluster";
import { type ClusterError, Config } from "@hibana/core";
import type { V1Lease } from "@kubernetes/client-node";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type Api, type ApiError, cannot, type Stored } from "./api/client.ts";
import { type Identity, MANAGED, metadataOf, ownedBy } from "./pod/spec.ts";

// An application's Lease owns its Secret and its pods, so that deleting it removes them all. A driver outside the
// cluster has no pod to own the Lease in turn: if it is killed, the next application finds the Lease expired.

const LONGEST_RENEWAL_MS = 10_000;

function timeOf(time: Date | undefined): number {
  return new Date(time ?? 0).getTime();
}

export function hasExpired({ metadata, spec }: Stored<V1Lease>, serverTime: number): boolean {
  return timeOf(spec?.renewTime ?? metadata.creationTimestamp) + 1000 * (spec?.leaseDurationSeconds ?? 0) < serverTime;
}

function sweep(api: Api, serverTime: number): Effect.Effect<void, ApiError> {
  return Effect.flatMap(api.list("leases", MANAGED), ({ items }) =>
    Effect.forEach(
      items.filter((lease) => hasExpired(lease, serverTime)),
      // It stays if it has just been renewed.
      ({ metadata: { name, resourceVersion } }) =>
        Effect.ignore(api.remove("leases", name, { preconditions: { resourceVersion } })),
      { discard: true },
    ),
  );
}

export interface HeldLease {
  readonly lease: Stored<V1Lease>;
  /** Renews it at intervals, through any outage. Ends when someone has deleted it. */
  readonly keep: Effect.Effect<unknown>;
  renewNow(): void;
}

export function holdLease(api: Api, identity: Identity): Effect.Effect<HeldLease, ClusterError, Config | Scope.Scope> {
  return Effect.gen(function* () {
    const config = yield* Config;
    const podName = config.get("kubernetes.driver.pod.name");
    const owner = podName ? ownedBy(yield* api.get("pods", podName).pipe(cannot("find the driver's pod"))) : undefined;
    const timeoutMs = config.get("kubernetes.driver.leaseTimeout");
    const spec = { holderIdentity: identity.id, leaseDurationSeconds: Math.ceil(timeoutMs / 1000) };
    const warn = ({ message }: ApiError): Effect.Effect<void> =>
      Effect.logWarning(`The pods of ${identity.id} stay until its Lease expires: ${message}`);
    const lease = yield* Effect.acquireRelease(
      api.create("leases", { metadata: metadataOf(identity, owner), spec }).pipe(cannot("start on Kubernetes")),
      () => Effect.catchAll(api.remove("leases", identity.id), warn),
    );
    // All times are the server's, so that no driver's clock matters.
    const offset = timeOf(lease.metadata.creationTimestamp) - (yield* Clock.currentTimeMillis);
    const serverTime = Effect.map(Clock.currentTimeMillis, (now) => now + offset);
    yield* sweep(api, yield* serverTime).pipe(cannot("look for abandoned applications"));
    const isGone = Effect.flatMap(serverTime, (now) => {
      const renewTime = new Date(now).toISOString().replace("Z", "000Z");
      return api.patch("leases", identity.id, { spec: { renewTime } });
    }).pipe(Effect.match({ onFailure: ({ status }) => status === 404, onSuccess: () => false }));
    const intervalMs = Math.min(LONGEST_RENEWAL_MS, timeoutMs / 4);
    const pulse = new Pulse();
    const keep = Effect.repeat(Effect.zipRight(pulse.wait(intervalMs), isGone), { until: (gone) => gone });
    return { lease, keep, renewNow: pulse.wake };
  });
}
