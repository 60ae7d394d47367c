import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, readdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Config, DiskStore, ExecutorEnv, OffHeapStore } from "@hibana/core";
import { DiskFullError } from "@hibana/task";
import { Effect } from "effect";
import { diskStoreLayer, offHeapStoreLayer } from "../src/index.ts";
import { bytesData } from "../src/stores/block-data.ts";

const root = mkdtempSync(join(tmpdir(), "file-store-"));
afterAll(() => rmSync(root, { recursive: true }));
const block = { rddId: 0, partition: 0 };
const data = bytesData(new Uint8Array(100));

function withStores(program) {
  const dir = mkdtempSync(join(root, "executor-"));
  return Effect.gen(() => program(dir)).pipe(
    Effect.scoped,
    Effect.provide([diskStoreLayer, offHeapStoreLayer]),
    Effect.provideService(ExecutorEnv, { localDir: dir, offHeapDir: dir, info: { memoryBytes: 1000 } }),
    Effect.provide(Config.layer({})),
    Effect.runPromise,
  );
}

test("a block that cannot be written is a StorageError, with the system's error as its cause", () =>
  withStores(function* (dir) {
    writeFileSync(join(dir, "blocks"), "in the way");
    const error = yield* Effect.flip((yield* DiskStore).put(block, data));
    expect(error).toMatchObject({ _tag: "StorageError", message: expect.stringContaining(dir) });
    expect(error.cause.code).toMatch(/^E[A-Z]+$/);
  }));

test("reading a truncated block is a StorageError", () =>
  withStores(function* () {
    const store = yield* DiskStore;
    yield* store.put(block, data);
    const stored = yield* store.open(block);
    truncateSync(stored.path, 50);
    const error = yield* Effect.flip(stored.read(0, 100));
    expect([error._tag, error.message]).toEqual(["StorageError", "the file is truncated"]);
  }));

test("a full disk keeps its own tag, and to shared memory it only means that there is no room", () =>
  withStores(function* (dir) {
    const overflowing = { length: 100, read: () => Effect.fail(new DiskFullError("full")) };
    expect((yield* Effect.flip((yield* DiskStore).put(block, overflowing)))._tag).toBe("DiskFullError");
    expect(yield* (yield* OffHeapStore).put(block, overflowing)).toBe(false);
    expect(readdirSync(dir, { recursive: true }).filter((name) => name !== "blocks")).toEqual([]);
  }));
