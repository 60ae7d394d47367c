import type { BlockId, Transport } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type { BlockDirectory } from "./directory.ts";
import { AddReplicas } from "./protocol.ts";

/** Has lost replicas made again from the copies that are left. It takes a block at a time, so as not to crowd out jobs. */
export class ReplicaRepair {
  private readonly directory: BlockDirectory;
  private readonly transport: Transport["Type"];
  private readonly turn = Effect.unsafeMakeSemaphore(1);
  private isQueued = false;
  private current: { readonly rddId: number; readonly copying: Fiber.Fiber<void> } | undefined;

  constructor(directory: BlockDirectory, transport: Transport["Type"]) {
    this.directory = directory;
    this.transport = transport;
  }

  /** Run it when copies have been lost, or an executor has come that could take some. */
  all(): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (this.isQueued) return Effect.void;
      this.isQueued = true;
      const pass = Effect.suspend(() => {
        this.isQueued = false;
        return Effect.forEach(this.directory.shortOfCopies(), (block) => this.repair(block), { discard: true });
      });
      return this.turn.withPermits(1)(pass);
    });
  }

  one(block: BlockId): Effect.Effect<void> {
    return this.turn.withPermits(1)(this.repair(block));
  }

  /** A copy that arrived after its dataset was dropped would stay for ever, so a drop waits for this. */
  settled(rddId: number): Effect.Effect<void> {
    return this.current?.rddId === rddId ? Effect.asVoid(Fiber.await(this.current.copying)) : Effect.void;
  }

  private repair(block: BlockId): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      if (!this.directory.isShortOfCopies(block)) return;
      const holders = this.directory.locations(block);
      const copying = yield* Effect.fork(
        Effect.ignore(this.transport.call(holders[0], AddReplicas, { block, holders })),
      );
      this.current = { rddId: block.rddId, copying };
      yield* Fiber.await(copying);
      this.current = undefined;
    });
  }
}
