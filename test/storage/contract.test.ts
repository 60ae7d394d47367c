import { describe, test } from "bun:test";
import { DiskStore } from "@hibana/core";
import { storageLayer, storageLayerWith } from "@hibana/storage";
import { storeContract } from "@hibana/testkit";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";

/** The least that a user's own store can be. */
const mapStoreLayer = Layer.sync(DiskStore, () => {
  const blocks = new Map();
  const key = ({ rddId, partition }) => `${rddId}/${partition}`;
  const dataOf = (bytes) => ({ length: bytes.length, read: (at, n) => Effect.succeed(bytes.slice(at, at + n)) });
  return {
    put: (block, data) => Effect.map(data.read(0, data.length), (bytes) => !!blocks.set(key(block), dataOf(bytes))),
    open: (block) => Effect.sync(() => blocks.get(key(block))),
    remove: (block) => Effect.sync(() => blocks.delete(key(block))),
  };
});

const few = { numRuns: 6, seed: 2 };
const variants = {
  "the memory store": storeContract(storageLayer, "MEMORY_ONLY"),
  "the disk store": storeContract(storageLayer, "DISK_ONLY"),
  "the off-heap store": storeContract(storageLayer, "OFF_HEAP"),
  "memory, then disk": storeContract(storageLayer, "MEMORY_AND_DISK"),
  "compressed replicas": storeContract(storageLayer, "MEMORY_AND_DISK_SER_2", few),
  "replicas on disk": storeContract(storageLayer, "DISK_ONLY_2", few),
  "a user's store": storeContract(storageLayerWith({ disk: mapStoreLayer }), "MEMORY_AND_DISK", few),
};

for (const [name, contract] of Object.entries(variants)) {
  describe(name, () => {
    for (const [rule, check] of Object.entries(contract)) test(rule, check);
  });
}
