import { ClusterError, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { NatsConnection, ObjectStore } from "nats";
import { Messaging, patiently } from "./messaging.ts";

// A submitted driver's code must outlive the command that submitted it, and any one worker or master. JetStream's
// object store keeps it, in checksummed chunks.

function openStore(nats: NatsConnection, { cluster }: Messaging["Type"], options = {}): Promise<ObjectStore> {
  return nats.jetstream().views.os(`hibana-${cluster.manager}-code`, options);
}

function withStore<Value>(
  run: (store: ObjectStore) => Promise<Value>,
): Effect.Effect<Value, ClusterError, Messaging | Config> {
  return Effect.flatMap(Effect.all([Messaging, Config]), ([messaging, config]) =>
    patiently(messaging.use((nats) => openStore(nats, messaging, { replicas: config.get("nats.replicas") }).then(run))),
  );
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
    Effect.ignore(messaging.use(async (nats) => (await openStore(nats, messaging)).delete(driverId))),
  );
}
