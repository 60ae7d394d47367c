import { expect, test } from "bun:test";
import { Effect, Fiber } from "effect";
import { SerialQueue } from "../src/serial-queue.ts";

test("turns run at once and in order, and one that a turn adds goes to the back", () => {
  const [queue, seen] = [new SerialQueue(), []];
  queue.add(() => {
    queue.add(() => void seen.push("inner")).run();
    seen.push("first");
  });
  queue.add(() => Effect.runFork(Effect.sync(() => seen.push("second")))).run();
  expect(seen).toEqual(["first", "second", "inner"]);
});

test("turns wait for the fiber before them, however it ends", async () => {
  const [queue, seen] = [new SerialQueue(), []];
  const fiber = Effect.runFork(Effect.never);
  queue.add(() => fiber).run();
  queue.add(() => void seen.push("after")).run();
  expect(seen).toEqual([]);
  await Effect.runPromise(Fiber.interrupt(fiber));
  expect(seen).toEqual(["after"]);
});

test("a turn that throws is not run again, and does not block the rest", () => {
  const [queue, seen] = [new SerialQueue(), []];
  queue.add(() => JSON.parse("{")).add(() => void seen.push("after"));
  expect(queue.run).toThrow(SyntaxError);
  queue.run();
  expect(seen).toEqual(["after"]);
});
