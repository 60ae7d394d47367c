import { type BlockData, type BlockId, DRIVER, StorageError, type Transport } from "@hibana/core";
import type { StorageLevel } from "@hibana/task";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { LocalBlocks } from "./local-blocks.ts";
import {
  type BlockCopy,
  ChoosePeers,
  DescribeBlock,
  DropBlock,
  DropRdd,
  FetchBlock,
  LocateBlock,
  Replicate,
  UpdateBlock,
} from "./protocol.ts";

export interface FoundBlock {
  readonly data: BlockData;
  readonly isPristine: boolean;
  /** Gets rid of this copy, after it has turned out to be bad. */
  readonly reject: Effect.Effect<void>;
}

/** One executor's dealings with the others: it serves its blocks, reads theirs, and places replicas on them. */
export class Peers {
  private readonly executorId: string;
  private readonly transport: Transport["Type"];
  private readonly local: LocalBlocks;

  constructor(executorId: string, transport: Transport["Type"], local: LocalBlocks) {
    this.executorId = executorId;
    this.transport = transport;
    this.local = local;
  }

  serve(): Effect.Effect<void, never, Scope.Scope> {
    const { executorId, transport, local } = this;
    return Effect.gen(this, function* () {
      yield* transport.serve(executorId, DropBlock, (block) => local.drop(block));
      yield* transport.serve(executorId, DropRdd, (rddId) => local.dropRdd(rddId));
      yield* transport.serve(executorId, DescribeBlock, (block) =>
        Effect.scoped(Effect.map(local.openOrInherit(block), (open) => open?.copy ?? null)),
      );
      yield* transport.serve(executorId, FetchBlock, ({ copy, offset, length }) =>
        Effect.flatMap(local.open(copy.block), (open) =>
          open?.copy.stamp === copy.stamp
            ? open.data.read(offset, length)
            : new StorageError({ message: `executor ${executorId} no longer holds it` }),
        ).pipe(Effect.scoped),
      );
      yield* transport.serve(executorId, Replicate, ({ copy, level, source }) =>
        local.put(copy.block, level, this.remoteData(source, copy)).pipe(
          // The driver answers this after it has handled the report, and so before the task that asked has ended.
          Effect.tap(() => transport.call(DRIVER, LocateBlock, { executorId, block: copy.block })),
        ),
      );
    });
  }

  /** Opens the nearest copy of a block. */
  find(block: BlockId): Effect.Effect<FoundBlock | undefined, Error, Scope.Scope> {
    const { executorId, transport, local } = this;
    return Effect.gen(this, function* () {
      const own = yield* local.open(block);
      if (own) return { ...own, reject: local.drop(block) };
      for (const holder of yield* transport.call(DRIVER, LocateBlock, { executorId, block })) {
        if (holder === executorId) {
          const inherited = yield* local.openOrInherit(block);
          if (inherited) return { ...inherited, reject: local.drop(block) };
          continue;
        }
        const forget = Effect.ignore(
          transport.call(DRIVER, UpdateBlock, { executorId: holder, block, tier: null, bytes: 0 }),
        );
        const copy = yield* Effect.orElse(transport.call(holder, DescribeBlock, block), () => Effect.as(forget, null));
        const reject = Effect.zipRight(Effect.ignore(transport.call(holder, DropBlock, block)), forget);
        if (copy) return { data: this.remoteData(holder, copy), isPristine: false, reject };
      }
      return undefined;
    });
  }

  /** Places the level's other copies. With too few peers that have room, there are fewer. */
  replicate(block: BlockId, level: StorageLevel): Effect.Effect<void, Error> {
    const { executorId, transport, local } = this;
    return Effect.gen(function* () {
      const open = yield* local.open(block);
      if (!open) return;
      let missing = level.replicas - 1;
      for (const peer of yield* transport.call(DRIVER, ChoosePeers, { executorId, block })) {
        const request = transport.call(peer, Replicate, { copy: open.copy, level, source: executorId });
        if (yield* Effect.orElseSucceed(request, () => false)) missing--;
        if (missing === 0) break;
      }
    }).pipe(Effect.scoped);
  }

  private remoteData(holder: string, copy: BlockCopy): BlockData {
    return {
      length: copy.length,
      read: (offset, length) =>
        Effect.filterOrFail(
          this.transport.call(holder, FetchBlock, { copy, offset, length }),
          (bytes) => bytes.length === length,
          () => new StorageError({ message: `executor ${holder} sent a chunk of the wrong size` }),
        ),
    };
  }
}
