import { type HibanaError, sleepInBackground } from "@hibana/core";
import { runtime } from "@hibana/runtime";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { type Connection, PREPARE, type Server } from "../connection.ts";
import { ask, connect } from "./session.ts";

/** An exported snapshot, which other connections can enter until it is released. */
export interface Snapshot {
  readonly id: string;
  readonly release: Effect.Effect<void>;
}

/** An open transaction. It takes no locks, and in READ COMMITTED it can export any number of snapshots. */
interface Holder {
  readonly connection: Connection;
  readonly scope: Scope.CloseableScope;
  readonly openedAt: number;
  snapshots: number;
}

/** A holder keeps vacuum back until all its snapshots are released, so later ones go to a new holder. */
const HOLDER_OPEN_MS = 60_000;
const MAX_HOLDERS = 3;

/** The snapshots of one database. */
export class Snapshots {
  private readonly server: Server;
  private readonly holders = new Set<Holder>();
  private readonly lock = Effect.unsafeMakeSemaphore(1);

  private constructor(server: Server) {
    this.server = server;
  }

  static make(server: Server): Effect.Effect<Snapshots, never, Scope.Scope> {
    return Effect.gen(function* () {
      const snapshots = new Snapshots(server);
      const { holders } = snapshots;
      yield* Effect.addFinalizer(() => Effect.forEach([...holders], (holder) => snapshots.close(holder)));
      // Only a collection shows that an RDD is unreachable, and an idle driver might never have one.
      const collect = Effect.map(sleepInBackground(HOLDER_OPEN_MS), () => holders.size > 0 && runtime.collectGarbage());
      yield* Effect.forkScoped(Effect.interruptible(Effect.forever(collect)));
      return snapshots;
    });
  }

  /** What the database holds now. */
  readonly take: Effect.Effect<Snapshot, HibanaError> = this.lock.withPermits(1)(
    Effect.gen(this, function* () {
      const now = yield* Clock.currentTimeMillis;
      const newest = [...this.holders].at(-1);
      const fromNew = Effect.flatMap(this.open(now), (holder) => this.export(holder));
      if (!newest || (now - newest.openedAt > HOLDER_OPEN_MS && this.holders.size < MAX_HOLDERS)) return yield* fromNew;
      return yield* Effect.catchAll(this.export(newest), () => Effect.zipRight(this.close(newest), fromNew));
    }),
  );

  private open(openedAt: number): Effect.Effect<Holder, HibanaError> {
    return Effect.flatMap(Scope.make(), (scope) =>
      Scope.extend(connect(this.server), scope).pipe(
        Effect.tap((it) => ask(this.server, () => it.run("BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY", PREPARE))),
        Effect.map((connection) => ({ connection, scope, openedAt, snapshots: 0 })),
        Effect.tap((holder) => this.holders.add(holder)),
        Effect.onError(() => Scope.close(scope, Exit.void)),
      ),
    );
  }

  private export(holder: Holder): Effect.Effect<Snapshot, HibanaError> {
    const { connection } = holder;
    const release = Effect.suspend(() => (--holder.snapshots === 0 ? this.close(holder) : Effect.void));
    const exported = ask(this.server, async () => {
      holder.snapshots++;
      connection.holdProcess(true);
      const [{ id }] = await connection.rows<{ id: string }>("SELECT pg_export_snapshot() AS id");
      connection.holdProcess(false);
      return { id, release };
    });
    return Effect.onError(exported, () => release);
  }

  private close(holder: Holder): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.holders.delete(holder);
      return Scope.close(holder.scope, Exit.void);
    });
  }
}
