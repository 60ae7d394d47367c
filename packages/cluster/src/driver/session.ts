import { type Application, ClusterError, type Config, lifecycle } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { CommonAnswer, MasterReply } from "../master/protocol.ts";
import type { Channel } from "../nats/channel.ts";
import { NoAnswer } from "../nats/connect.ts";
import { keepBeating } from "../nats/heartbeat.ts";
import { Messaging, patiently } from "../nats/messaging.ts";
import { DriverLink } from "./link.ts";
import { heedRefusal, prepareSignOff } from "./sign-off.ts";

/** The first job spreads better if it waits for the executors that are already on their way. */
const FIRST_EXECUTORS_WAIT = Schedule.spaced(5).pipe(Schedule.upTo(5000));

/** What a driver's side of a manager may use. */
export type DriverServices = DriverLink | Messaging | Config | Application | Scope.Scope;

export type AskMaster<Request, Answer> = (
  request: Request,
) => Effect.Effect<CommonAnswer | Answer, NoAnswer | ClusterError>;

/** Asks the leader. A deposed master's reply is no answer, and a refusal is a failure. */
export function masterAsker<Request, Answer>(
  channel: Channel<Request, MasterReply<Answer>>,
): Effect.Effect<AskMaster<Request, Answer>, never, Messaging> {
  return Effect.map(Messaging, (messaging) => {
    let latest = 0;
    return (request) =>
      Effect.gen(function* () {
        const { term, answer } = yield* messaging.request(channel, request);
        if (term < latest) return yield* new NoAnswer({ message: "Only a master that no longer leads has answered." });
        latest = term;
        const common = answer as CommonAnswer;
        return common._tag === "Refused" ? yield* new ClusterError({ message: common.reason }) : answer;
      });
  });
}

export interface DriverHeartbeat {
  /** The id by which the master wakes this driver. */
  readonly id: string;
  readonly beat: Effect.Effect<unknown, NoAnswer | ClusterError>;
  /** Runs at the end, after the executors have stopped and the master has been told how the application ended. */
  readonly signOff?: Effect.Effect<unknown, unknown>;
  /** Whether every executor that is on its way has come. */
  hasStarted(): boolean;
}

/** Beats for a driver until the scope closes. A refusal fails the start, or later the application. */
export function beatAsDriver(heartbeat: DriverHeartbeat): Effect.Effect<void, ClusterError, DriverServices> {
  const { id, beat, signOff = Effect.void, hasStarted } = heartbeat;
  return Effect.gen(function* () {
    const { events, pulse, stopExecutors } = yield* DriverLink;
    yield* patiently(beat);
    const [life, tellEnding] = [yield* lifecycle, yield* prepareSignOff];
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.all([stopExecutors, tellEnding, signOff])));
    const beating = yield* keepBeating(id, pulse, beat).pipe(
      Effect.tapError(({ message }) => Effect.sync(() => heedRefusal(life, message))),
      Effect.catchAll((error) => events.offer({ _tag: "Failed", error })),
      Effect.interruptible,
      Effect.forkScoped,
    );
    const until = (): boolean => hasStarted() || beating.unsafePoll() !== null;
    yield* Effect.repeat(Effect.void, { schedule: FIRST_EXECUTORS_WAIT, until });
  });
}
