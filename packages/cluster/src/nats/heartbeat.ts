import { type ClusterError, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { Pulse } from "../pulse.ts";
import { wakeChannel } from "./channel.ts";
import type { NoAnswer } from "./connect.ts";
import { Messaging } from "./messaging.ts";

/** So that a new leader hears from everyone soon. */
const RETRY_MS = 200;

/**
 * Beats at intervals, and at once when the pulse is woken here or through `wakeChannel(id)`. Beats never overlap, and
 * go on through any outage. It ends only when the master refuses one.
 */
export function keepBeating(
  id: string,
  pulse: Pulse,
  beat: Effect.Effect<unknown, NoAnswer | ClusterError>,
): Effect.Effect<never, ClusterError, Messaging | Config> {
  return Effect.gen(function* () {
    const intervalMs = (yield* Config).get("executor.heartbeatInterval");
    yield* (yield* Messaging).serve(wakeChannel(id), () => Effect.as(Effect.sync(pulse.wake), null));
    return yield* beat.pipe(
      Effect.as(intervalMs),
      Effect.catchTag("NoAnswer", () => Effect.succeed(RETRY_MS)),
      Effect.flatMap((waitMs) => pulse.wait(waitMs)),
      Effect.forever,
    );
  }).pipe(Effect.scoped);
}

/** For a daemon's beat: says once when the master stops answering, and once when it is back. */
export function loggingOutages<Failure extends NoAnswer | ClusterError>(
  beat: Effect.Effect<unknown, Failure>,
): Effect.Effect<unknown, Failure> {
  let isOut = false;
  const note = (out: boolean, text: string): Effect.Effect<void> => {
    if (out === isOut) return Effect.void;
    isOut = out;
    return Effect.logInfo(text);
  };
  return Effect.tapBoth(beat, {
    onFailure: (error) => (error._tag === "NoAnswer" ? note(true, error.message) : Effect.void),
    onSuccess: () => note(false, "A master answers."),
  });
}
