import { type BlockData, type BlockId, DRIVER, StorageError, Transport } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { LocalBlocks } from "./local-blocks.ts";
import {
  AddReplicas,
  type BlockCopy,
  ChoosePeers,
  CopyRejected,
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

export type Peers = Effect.Effect.Success<ReturnType<typeof servePeers>>;

/** One executor's dealings with the others: it serves its blocks, reads theirs, and places replicas on them. */
export const servePeers = Effect.fnUntraced(function* (executorId: string, local: LocalBlocks) {
  const transport = yield* Transport;
  const remoteData = (holder: string, copy: BlockCopy): BlockData => ({
    length: copy.length,
    read: (offset, length) =>
      Effect.filterOrFail(
        transport.call(holder, FetchBlock, { copy, offset, length }),
        (bytes) => bytes.length === length,
        () => new StorageError({ message: `executor ${holder} sent a chunk of the wrong size` }),
      ),
  });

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
    local.put(copy.block, level, remoteData(source, copy)).pipe(
      // The driver answers this after it has handled the report, and so before the task that asked has ended.
      Effect.tap(() => transport.call(DRIVER, LocateBlock, { executorId, block: copy.block })),
    ),
  );

  /** Opens the nearest copy of a block. */
  const find = Effect.fnUntraced(function* (
    block: BlockId,
  ): Effect.fn.Return<FoundBlock | undefined, Error, Scope.Scope> {
    const rejecting = (drop: Effect.Effect<void>) =>
      Effect.andThen(drop, () => transport.send(DRIVER, CopyRejected, block));
    const own = yield* local.open(block);
    if (own) return { ...own, reject: rejecting(local.drop(block)) };
    for (const holder of yield* transport.call(DRIVER, LocateBlock, { executorId, block })) {
      if (holder === executorId) {
        const inherited = yield* local.openOrInherit(block);
        if (inherited) return { ...inherited, reject: rejecting(local.drop(block)) };
        continue;
      }
      const forget = Effect.ignore(
        transport.call(DRIVER, UpdateBlock, { executorId: holder, block, tier: null, bytes: 0 }),
      );
      const copy = yield* Effect.orElse(transport.call(holder, DescribeBlock, block), () => Effect.as(forget, null));
      const reject = rejecting(Effect.zipRight(Effect.ignore(transport.call(holder, DropBlock, block)), forget));
      if (copy) return { data: remoteData(holder, copy), isPristine: false, reject };
    }
    return undefined;
  });

  /** Places the level's other copies. With too few peers that have room, there are fewer. */
  const replicate = Effect.fnUntraced(function* (block: BlockId, holders: readonly string[] = [executorId]) {
    const open = yield* local.open(block);
    if (!open?.level) return;
    const { copy, level } = open;
    let missing = level.replicas - holders.length;
    for (const peer of yield* transport.call(DRIVER, ChoosePeers, { executorId, block })) {
      if (missing <= 0) break;
      if (holders.includes(peer)) continue;
      const request = transport.call(peer, Replicate, { copy, level, source: executorId });
      if (yield* Effect.orElseSucceed(request, () => false)) missing--;
    }
  }, Effect.scoped);
  yield* transport.serve(executorId, AddReplicas, ({ block, holders }) => replicate(block, holders));

  return { find, replicate };
});
