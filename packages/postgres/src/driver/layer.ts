import "../settings.ts";
import { Config, type HibanaError, Postgres } from "@hibana/core";
import { attempt, type Origin } from "@hibana/core/driver/origin";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import type { Server } from "../connection.ts";
import { checkRead, checkSave } from "./options.ts";
import { save } from "./save.ts";
import { locate } from "./session.ts";
import { Snapshots } from "./snapshots.ts";
import { planRead } from "./source.ts";

/** The most reads that the driver plans at once in one database, and the most saves that it runs. Each has a connection. */
const MAX_READS = 2;
const MAX_SAVES = 4;

/** Lower pools of permits have the numbers of datasets. */
const FIRST_POOL = 2 ** 30;

interface Database {
  readonly server: Server;
  readonly snapshots: Snapshots;
  readonly reads: Effect.Semaphore;
  readonly saves: Effect.Semaphore;
}

export const postgresLayer: Layer.Layer<Postgres, never, Config> = Layer.scoped(
  Postgres,
  Effect.gen(function* () {
    const [config, scope, lock] = yield* Effect.all([Config, Effect.scope, Effect.makeSemaphore(1)]);
    const databases = new Map<string, Database>();
    const open = Effect.fnUntraced(function* (url: string, { operation, callSite }: Origin) {
      const known = databases.get(url);
      if (known) return known;
      const limits = {
        poolId: FIRST_POOL + databases.size,
        maxTasks: config.get("postgres.maxTasks"),
        connectTimeoutMs: config.get("postgres.connectTimeout"),
      };
      const server = yield* locate(url, limits, `${operation} at ${callSite}`);
      const snapshots = yield* Scope.extend(Snapshots.make(server), scope);
      const [reads, saves] = [MAX_READS, MAX_SAVES].map(Effect.unsafeMakeSemaphore);
      databases.set(url, { server, snapshots, reads, saves });
      return { server, snapshots, reads, saves };
    });
    const checked = (url: string, origin: Origin, check: () => void): Effect.Effect<Database, HibanaError> =>
      Effect.zipLeft(lock.withPermits(1)(open(url, origin)), attempt(origin, check));
    return {
      read: Effect.fnUntraced(function* (request) {
        const { server, snapshots, reads } = yield* checked(request.url, request.origin, () =>
          checkRead(request.options),
        );
        const snapshot = yield* snapshots.take;
        return yield* Effect.onError(reads.withPermits(1)(planRead(server, snapshot, request)), () => snapshot.release);
      }),
      save: Effect.fnUntraced(function* (request) {
        const { url, origin, table, options } = request;
        const { server, saves } = yield* checked(url, origin, () => checkSave(table, options));
        return yield* saves.withPermits(1)(save(server, request));
      }),
    };
  }),
);
