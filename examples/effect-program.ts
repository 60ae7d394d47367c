// A whole program in Effect style, with typed errors, interruption and spans: bun examples/effect-program.ts
import { setTimeout as sleep } from "node:timers/promises";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import * as Tracer from "effect/Tracer";
import { type HibanaContext, makeContext } from "hibana";

/** The context stops when the layer's scope closes. */
class Hibana extends Context.Tag("Hibana")<Hibana, HibanaContext>() {
  static readonly layer = Layer.scoped(Hibana, makeContext({ master: "local[2]" }));
}

class BadReading extends Data.TaggedError("BadReading")<{ readonly reason: string }> {}

function parseReading(text: string): number {
  if (Number.isNaN(Number(text))) throw new RangeError(`"${text}" is not a number`);
  return Number(text);
}

/** An action's errors are tagged, so each can be handled or turned into one of the program's own. */
const meanOf = Effect.fn("meanOf")(function* (readings: readonly string[]) {
  const mean = (yield* Hibana).parallelize(readings).map(parseReading).mean();
  return yield* Effect.catchTag(mean, "TaskFailedError", ({ cause }) => new BadReading({ reason: String(cause) }));
});

const program = Effect.gen(function* () {
  const sc = yield* Hibana;
  console.log("mean:", yield* meanOf(["1", "2", "6"]));
  console.log(yield* Effect.catchTag(meanOf(["1", "x"]), "BadReading", ({ reason }) => Effect.succeed(reason)));

  // The timeout interrupts the action, which cancels its job and frees both cores for the next one.
  const slow = sc.range(0, 2, 1, 2).mapAsync((_, signal) => sleep(3_600_000, 0, { signal }));
  console.log("timed out:", Option.isNone(yield* Effect.timeoutOption(slow.count(), "200 millis")));
  console.log("streamed:", yield* Stream.runSum(sc.range(0, 5).toStream()));
});

/** Prints each span as it starts. A real program would use @effect/opentelemetry here. */
const printSpans = Layer.unwrapEffect(
  Effect.map(Effect.tracer, (inner) =>
    Layer.setTracer(
      Tracer.make({
        context: (run, fiber) => inner.context(run, fiber),
        span(name, parent, ...rest) {
          const above = Option.getOrUndefined(parent);
          console.log(`  span ${name}${above?._tag === "Span" ? ` in ${above.name}` : ""}`);
          return inner.span(name, parent, ...rest);
        },
      }),
    ),
  ),
);

await Effect.runPromise(program.pipe(Effect.withSpan("report"), Effect.provide([Hibana.layer, printSpans])));
