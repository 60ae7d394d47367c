import {
  type BlockData,
  BlockManager,
  type Config,
  DiskStore,
  DRIVER,
  discardPaths,
  ExecutorEnv,
  MemoryManager,
  MemoryStore,
  OffHeapStore,
  StorageError,
  type TaskCaller,
  TaskLeases,
  Transport,
} from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { bytesData, chunkOf, fileData, residentData } from "../stores/block-data.ts";
import { offHeapCapacity } from "../stores/file-store.ts";
import { LocalBlocks } from "./local-blocks.ts";
import { type FoundBlock, type Peers, servePeers } from "./peers.ts";
import {
  type BlockOptions,
  CloseBlock,
  type Commit,
  CommitBlock,
  OpenBlock,
  ReadBlock,
  RejectBlock,
  StageFile,
  UpdateBlock,
} from "./protocol.ts";

const serveReaders = Effect.fnUntraced(function* (local: LocalBlocks, peers: Peers) {
  const readers = new TaskLeases<FoundBlock | undefined>();
  const env = yield* ExecutorEnv;
  yield* env.serveThreads(CloseBlock, (readerId, caller) => readers.close(caller, readerId));
  yield* env.serveThreads(RejectBlock, (readerId, caller) => readers.get(caller, readerId)?.reject ?? Effect.void);
  yield* env.serveThreads(OpenBlock, ({ readerId, block }, caller) =>
    Effect.flatMap(
      Effect.tap(readers.open(caller, readerId, peers.find(block)), () => local.noteTask(caller)),
      (found) => {
        if (!found) return Effect.as(readers.close(caller, readerId), null);
        const { length, resident, path } = found.data;
        return Effect.succeed({ length, isPristine: found.isPristine, memory: resident?.share([0, length]), path });
      },
    ),
  );
  yield* env.serveThreads(ReadBlock, ({ readerId, offset }, caller) => {
    const found = readers.get(caller, readerId);
    if (!found) return new StorageError({ message: "The block is not open." });
    return Effect.catchAll(chunkOf(found.data, offset), (error) => Effect.succeed(error.message));
  });
});

const serveWriters = Effect.fnUntraced(function* (local: LocalBlocks, peers: Peers) {
  const env = yield* ExecutorEnv;
  const memory = yield* MemoryManager;
  const staged = ({ data }: Commit, caller: TaskCaller): Effect.Effect<BlockData, Error, Scope.Scope> => {
    if (data instanceof Uint8Array) return Effect.succeed(bytesData(data));
    if ("path" in data) return Effect.succeed(fileData(data.path, data.length));
    return Effect.map(memory.adopt(caller, data), residentData);
  };
  yield* env.serveThreads(StageFile, (path, caller) => Scope.addFinalizer(caller.scope, discardPaths([path])));
  yield* env.serveThreads(CommitBlock, (commit, caller) =>
    Effect.gen(function* () {
      const { block, level } = commit;
      const data = yield* staged(commit, caller);
      if (local.wasDroppedDuring(caller, block.rddId)) return;
      const isStored = yield* local.put(block, level, data);
      if (isStored && level.replicas > 1) yield* peers.replicate(block);
    }).pipe(Effect.scoped),
  );
});

export const blockManagerLayer: Layer.Layer<
  BlockManager,
  never,
  ExecutorEnv | Transport | Config | MemoryManager | MemoryStore | DiskStore | OffHeapStore
> = Layer.scoped(
  BlockManager,
  Effect.gen(function* () {
    const { info, offHeapDir } = yield* ExecutorEnv;
    const transport = yield* Transport;
    const stores = { memory: yield* MemoryStore, disk: yield* DiskStore, offHeap: yield* OffHeapStore };
    const local = new LocalBlocks(stores, (update) =>
      transport.send(DRIVER, UpdateBlock, { ...update, executorId: info.id }),
    );
    const peers = yield* servePeers(info.id, local);
    yield* serveReaders(local, peers);
    yield* serveWriters(local, peers);
    const options: BlockOptions = { offHeapDir, offHeapBytes: yield* offHeapCapacity };
    return { threadPart: { module: "@hibana/storage/thread", export: "blockClient", options } };
  }),
);
