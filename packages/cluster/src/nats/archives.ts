import { ClusterError, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { NatsConnection, ObjectStore } from "nats";
import { Messaging, patiently } from "./messaging.ts";

// A submitted driver's code must outlive the command that submitted it, and any one worker or master. JetStream's
// object store keeps it, in checksummed chunks.

function withStore<Value>(
  run: (store: ObjectStore) => Promise<Value>,
): Effect.Effect<Value, ClusterError, Messaging | Config> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    const replicas = (yield* Config).get("nats.replicas");
    const open = (nats: NatsConnection): Promise<ObjectStore> =>
      nats.jetstream().views.os(storeName(messaging), { replicas });
    return yield* patiently(messaging.use((nats) => open(nats).then(run)));
  });
}

function storeName(messaging: Messaging["Type"]): string {
  return `hibana-${messaging.cluster.manager}-code`;
}

export function putArchive(driverId: string, bytes: Uint8Array): Effect.Effect<void, ClusterError, Messaging | Config> {
  return Effect.asVoid(withStore((store) => store.putBlob({ name: driverId }, bytes)));
}

export function getArchive(driverId: string): Effect.Effect<Uint8Array, ClusterError, Messaging | Config> {
  return Effect.flatMap(
    withStore((store) => store.getBlob(driverId)),
    (bytes) =>
      bytes ? Effect.succeed(bytes) : new ClusterError({ message: `The code of ${driverId} is gone from NATS.` }),
  );
}

export function dropArchive(driverId: string): Effect.Effect<void, never, Messaging> {
  return Effect.flatMap(Messaging, (messaging) =>
    Effect.ignore(
      messaging.use(async (nats) => (await nats.jetstream().views.os(storeName(messaging))).delete(driverId)),
    ),
  );
}
