import { type BlockData, type BlockId, MemoryManager, MemoryStore, type Resident } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { chunkOf, residentData } from "./block-data.ts";
import { BlockTable } from "./block-table.ts";

const fill = Effect.fnUntraced(function* (resident: Resident, data: BlockData) {
  for (let offset = 0; offset < data.length; ) {
    let chunk = yield* chunkOf(data, offset);
    for (const view of resident.views(offset, chunk.length)) {
      view.set(chunk.subarray(0, view.length));
      chunk = chunk.subarray(view.length);
      offset += view.length;
    }
  }
});

/** Keeps blocks in the memory manager's pages, from which it evicts the least recently used. */
export const memoryStoreLayer: Layer.Layer<MemoryStore, never, MemoryManager> = Layer.effect(
  MemoryStore,
  Effect.map(MemoryManager, (memory) => {
    const blocks = new BlockTable<Resident>();
    const remove = (block: BlockId): void => blocks.delete(block)?.drop();
    return MemoryStore.of({
      put: Effect.fnUntraced(function* (block, data, beforeEviction) {
        const resident = data.resident ?? (yield* memory.allocate({ kind: "cache", id: block.rddId }, data.length));
        if (!resident) return false;
        if (!data.resident) yield* fill(resident, data);
        blocks.set(block, resident);
        resident.keep(
          Effect.suspend(() => beforeEviction(residentData(resident))).pipe(
            Effect.andThen(() => {
              if (blocks.get(block) === resident) remove(block);
            }),
          ),
        );
        return true;
      }, Effect.scoped),
      open: (block) =>
        Effect.acquireRelease(
          Effect.sync(() => ({ resident: blocks.get(block), unpin: blocks.get(block)?.pin() })),
          ({ unpin }) => Effect.sync(() => unpin?.()),
        ).pipe(Effect.map(({ resident }) => resident && residentData(resident))),
      remove: (block) => Effect.sync(() => remove(block)),
    });
  }),
);
