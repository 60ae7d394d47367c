import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import * as HashSet from "effect/HashSet";
import * as Logger from "effect/Logger";
import * as LogLevel from "effect/LogLevel";

/** A warning or an error says whose it is. Anything less is a dated line in a daemon's or an executor's log. */
const stderrLogger = Logger.make(({ logLevel, message, cause, date }) => {
  const prefix = LogLevel.lessThan(logLevel, LogLevel.Warning) ? date.toISOString() : "hibana:";
  // Progress bars make way for `console`.
  console.error(prefix, ...[message].flat(), ...(Cause.isEmpty(cause) ? [] : [Cause.squash(cause)]));
});

/** Puts Hibana's logger in place of Effect's default one. A logger that the program has chosen stays. */
export function withLogger<Value, Failure, Needs>(
  effect: Effect.Effect<Value, Failure, Needs>,
): Effect.Effect<Value, Failure, Needs> {
  return Effect.locallyWith(
    effect,
    FiberRef.currentLoggers,
    HashSet.map((logger) => (logger === Logger.defaultLogger ? stderrLogger : logger)),
  );
}
