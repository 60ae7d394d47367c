import { heapStats } from "bun:jsc";
import { expect, test } from "bun:test";
import { advise } from "@hibana/runtime";
import { spannedBytes } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as fc from "fast-check";
import { PAGE_BYTES, SpanCursor } from "../src/memory/addresses.ts";
import { Arena } from "../src/memory/arena.ts";
import { limitsFor } from "../src/memory/budget.ts";
import { PagePool } from "../src/memory/page-pool.ts";
import { canReturnPages, createSlab, SLAB_BYTES, viewOf } from "../src/memory/slabs.ts";

const SLAB = 16 * PAGE_BYTES;

test("never hands out a page twice, and grows only when it has none free", async () => {
  const action = fc.record({ do: fc.constantFrom("take", "take", "free", "cool"), n: fc.integer({ min: 1, max: 40 }) });
  const property = fc.property(fc.array(action, { maxLength: 60, size: "max" }), (actions) => {
    const pool = new PagePool(SLAB);
    const held = [];
    let peak = 0;
    for (const [mark, { do: kind, n }] of actions.entries()) {
      if (kind === "free") pool.free(held.splice(n % (held.length || 1), 1)[0]?.spans ?? []);
      if (kind === "cool") pool.cool(n * PAGE_BYTES);
      if (kind !== "take") continue;
      const spans = pool.take(n * PAGE_BYTES);
      expect(spannedBytes(spans)).toBe(n * PAGE_BYTES);
      for (const view of pool.views(spans)) view.fill(mark);
      held.push({ spans, mark });
      peak = Math.max(peak, spannedBytes(held.flatMap(({ spans }) => spans)));
    }
    for (const { spans, mark } of held) {
      expect(pool.views(spans).every((view) => view.every((byte) => byte === mark))).toBe(true);
    }
    expect(pool.slabs.length).toBe(Math.ceil(peak / SLAB));
    pool.close();
  });
  await fc.assert(property, { seed: 4, numRuns: 100 });
});

test("hands out used pages before fresh ones, in one piece once neighbours are free", () => {
  const pool = new PagePool(SLAB);
  const taken = [1, 2, 3].map((pages) => pool.take(pages * PAGE_BYTES));
  for (const index of [2, 0, 1]) pool.free(taken[index]);
  expect(pool.take(6 * PAGE_BYTES)).toEqual([0, 6 * PAGE_BYTES]);
});

test.if(canReturnPages())("gives pages back to the operating system, and touches nothing around them", () => {
  for (const slab of [createSlab(4 << 20), new SharedArrayBuffer(4 << 20)]) {
    const bytes = viewOf(slab, 0, 4 << 20).fill(7);
    advise(slab, 100, 2 << 20, "giveBack");
    // A page that the kernel took back reads as zeros.
    expect([bytes[99], bytes[1 << 20], bytes[(2 << 20) + 100]]).toEqual([7, 0, 7]);
  }
});

test("slabs are shared buffers where the C library cannot be opened", async () => {
  const source = `import { runtime } from "@hibana/runtime";
    import { canReturnPages, createSlab, releaseSlab } from "../src/memory/slabs.ts";
    runtime.libc.open = () => require("bun:ffi").dlopen("absent.so", { getpagesize: {} });
    const slab = createSlab(1 << 20);
    releaseSlab(slab, 1 << 20);
    console.log(slab.constructor.name, String(canReturnPages()));`;
  expect(await Bun.$`${process.execPath} -e ${source}`.cwd(import.meta.dir).text()).toBe("SharedArrayBuffer false\n");
});

test.if(canReturnPages())("idle pages are given back when execution needs their room", async () => {
  const arena = new Arena(limitsFor(4 << 20, 0.5, 1, true));
  const fill = Effect.map(arena.allocate({ kind: "cache", id: 0 }, 3 << 20), (block) => block.views(0, 3 << 20)[0]);
  const pages = (await Effect.runPromise(Effect.scoped(fill))).fill(1);
  arena.budget.startTask(0);
  const grant = () => arena.budget.charge(0, 3 << 20);
  await Effect.runPromise(arena.admit(() => arena.budget.planExecution(0, 3 << 20), grant));
  expect(arena.usage()).toEqual({ cacheBytes: 0, shuffleBytes: 0, executionBytes: 3 << 20, idleBytes: 1 << 20 });
  expect(pages.reduce((a, b) => a + b, 0)).toBeLessThan(1.2 * 2 ** 20);
});

test.if(canReturnPages())("the collector does not count pages as live heap, which would let garbage pile up", () => {
  const extraBytes = () => Bun.gc(true) && heapStats().extraMemorySize;
  const before = extraBytes();
  const pool = new PagePool(SLAB_BYTES);
  const spans = pool.take(2 * SLAB_BYTES);
  const cursor = new SpanCursor((index) => pool.slabs[index], spans);
  cursor.take(100).fill(1);
  expect(extraBytes() - before).toBeLessThan(SLAB_BYTES / 8);
  expect(cursor.take(100)).toHaveLength(100);
  pool.close();
});

test.each([
  [0, 2],
  [1, 1],
  [1, 2],
])("freeing from page %i for %i pages, when some are free already, is refused", (page, count) => {
  const pool = new PagePool(SLAB);
  const [start] = pool.take(4 * PAGE_BYTES);
  pool.free([start, 2 * PAGE_BYTES]);
  expect(() => pool.free([start + page * PAGE_BYTES, count * PAGE_BYTES])).toThrow("a page is freed once");
  expect(pool.idleBytes).toBe(2 * PAGE_BYTES);
  pool.close();
});

test("memory that has been freed can be neither pinned nor unpinned again", async () => {
  const arena = new Arena(limitsFor(4 << 20, 0.5, 1, false));
  const freed = await Effect.runPromise(Effect.scoped(arena.allocate({ kind: "cache", id: 0 }, 1 << 20)));
  expect(() => freed.pin()).toThrow("freed memory is not read");
  expect(() => freed.unpin()).toThrow("a pin is taken away once");
  arena.pool.close();
});
