import { TasksPrinted } from "@hibana/task";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { EventBus } from "../events.ts";
import { DRIVER, Transport } from "../services/transport.ts";

function print(descriptor: 1 | 2, text: string): Effect.Effect<void> {
  const stream = descriptor === 1 ? process.stdout : process.stderr;
  // As with `console.log`, a closed pipe is no reason to fail.
  if (stream.listenerCount("error") === 0) stream.on("error", () => {});
  return Effect.async((resume) => void stream.write(text, () => resume(Effect.void)));
}

/** Shows the user what tasks print on other machines, and tells listeners of what they print anywhere. */
export const serveOutput: Effect.Effect<void, never, Transport | EventBus | Scope.Scope> = Effect.gen(function* () {
  const [transport, bus, clock] = yield* Effect.all([Transport, EventBus, Effect.clock]);
  yield* transport.serve(DRIVER, TasksPrinted, ({ executorId, pieces, isRemote }) => {
    const text = pieces.map(([, text]) => text).join("");
    bus.publish({ _tag: "ExecutorPrinted", time: clock.unsafeCurrentTimeMillis(), executorId, text });
    return Effect.forEach(isRemote ? pieces : [], ([descriptor, text]) => print(descriptor, text), { discard: true });
  });
});
