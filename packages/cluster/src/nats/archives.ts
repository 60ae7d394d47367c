import { ClusterError, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { ObjectStore } from "nats";
import { NoAnswer } from "./connect.ts";
import { askJetStream, ensureStream, JETSTREAM, type StreamShape } from "./jetstream.ts";
import { Messaging, patiently } from "./messaging.ts";
import { cut } from "./pieces.ts";

// A submitted driver's code must outlive the command that submitted it, and any one worker or master. JetStream's
// object store keeps it, in checksummed chunks.

/** The client sends all of an object at once, and a server drops what it cannot buffer. So an archive may be several. */
const PART_BYTES = 8 << 20;
const PART_TIMEOUT_MS = 20_000;

const bucketOf = ({ cluster }: Messaging["Type"]): string => `hibana-${cluster.manager}-code`;
const partName = (driverId: string, index: number): string => (index === 0 ? driverId : `${driverId}/${index}`);

/** The stream behind the store. The client's own way to make it sends a field that nats-server 2.12 refuses. */
export function archiveStream(messaging: Messaging["Type"]): StreamShape {
  const bucket = bucketOf(messaging);
  return { name: `OBJ_${bucket}`, subjects: [`$O.${bucket}.C.>`, `$O.${bucket}.M.>`] };
}

function inStore<Value>(
  action: string,
  run: (store: ObjectStore) => Promise<Value>,
  timeout = JETSTREAM.timeout,
): Effect.Effect<Value, NoAnswer | ClusterError, Messaging> {
  return Effect.flatMap(Messaging, (messaging) =>
    askJetStream(messaging, action, async (nats, streams) => {
      // The client would make a missing store, with one replica.
      await streams.info(archiveStream(messaging).name);
      return run(await nats.jetstream({ timeout }).views.os(bucketOf(messaging)));
    }),
  );
}

/** The first part is written last, and says how many there are. */
async function partNames(store: ObjectStore, driverId: string): Promise<string[]> {
  const count = Number((await store.info(driverId))?.description || 1);
  return Array.from({ length: count }, (_, index) => partName(driverId, index));
}

/** Masters make the store. Where there are none, as on Kubernetes, the submitter does. */
export const makeArchiveStore: Effect.Effect<void, ClusterError, Messaging | Config> = Effect.gen(function* () {
  const [messaging, config] = yield* Effect.all([Messaging, Config]);
  const replicas = "nats.replicas" in config.written ? config.get("nats.replicas") : undefined;
  yield* patiently(
    askJetStream(messaging, "make a store for code", (_, streams) =>
      ensureStream(streams, archiveStream(messaging), replicas),
    ),
  );
});

export function putArchive(driverId: string, bytes: Uint8Array): Effect.Effect<void, ClusterError, Messaging | Config> {
  const parts = cut(bytes, PART_BYTES);
  const put = ([index, part]: [number, Uint8Array]): Effect.Effect<unknown, ClusterError, Messaging | Config> => {
    const meta = { name: partName(driverId, index), description: String(parts.length) };
    const timeout = JETSTREAM.timeout + Math.ceil((PART_TIMEOUT_MS * part.length) / PART_BYTES);
    return patiently(inStore(`store the code of ${driverId}`, (store) => store.putBlob(meta, part), timeout));
  };
  const names = parts.map((_, index) => partName(driverId, index));
  return Effect.forEach([...parts.entries()].reverse(), put, { discard: true }).pipe(
    Effect.tapError(() => drop(driverId, async () => names)),
  );
}

export function getArchive(driverId: string): Effect.Effect<Uint8Array, ClusterError, Messaging | Config> {
  const action = `fetch the code of ${driverId}`;
  // The client would wait for ever for the rest of a part whose connection has closed.
  const stalled = {
    duration: PART_TIMEOUT_MS,
    onTimeout: () => new NoAnswer({ message: `Cannot ${action}. JetStream stopped sending it.` }),
  };
  const get = (name: string): Effect.Effect<Uint8Array, ClusterError, Messaging | Config> =>
    inStore(action, (store) => store.getBlob(name)).pipe(
      Effect.timeoutFail(stalled),
      patiently,
      Effect.flatMap((part) =>
        part ? Effect.succeed(part) : new ClusterError({ message: `The code of ${driverId} is gone from NATS.` }),
      ),
    );
  return patiently(inStore(action, (store) => partNames(store, driverId))).pipe(
    Effect.flatMap(Effect.forEach(get)),
    Effect.map((parts) => Buffer.concat(parts)),
  );
}

function drop(
  driverId: string,
  namesIn: (store: ObjectStore, driverId: string) => Promise<string[]>,
): Effect.Effect<void, never, Messaging> {
  return Effect.ignore(
    inStore(`drop the code of ${driverId}`, async (store) => {
      for (const name of (await namesIn(store, driverId)).reverse()) await store.delete(name);
    }),
  );
}

export function dropArchive(driverId: string): Effect.Effect<void, never, Messaging> {
  return drop(driverId, partNames);
}
