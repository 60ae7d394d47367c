import { randomUUID } from "node:crypto";
import { ClusterError, Config } from "@hibana/core";
import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Schema from "effect/Schema";
import { messageOf } from "../attempt.ts";
import { dropArchive } from "../nats/archives.ts";
import { type Channel, wakeChannel } from "../nats/channel.ts";
import { Messaging } from "../nats/messaging.ts";
import { GetStatus, KillJob, SubmitDriver } from "./admin.ts";
import { becomeLeader, type Leadership } from "./election.ts";
import type { MasterCommand, MasterMachine } from "./machine.ts";
import type { CommonRequest, MasterReply } from "./protocol.ts";
import type { MasterPolicy } from "./state.ts";

const RENEWALS_PER_LEASE = 10;

export interface MasterOptions<Request, Answer, Saved> {
  /** The manager's own protocol. */
  readonly channel: Channel<CommonRequest | Request, MasterReply<Answer>>;
  readonly saved: Schema.Schema<Saved>;
  /** Called on winning the election, with what earlier leaders saved. */
  start(term: number, saved: readonly Saved[], policy: MasterPolicy): MasterMachine<Request, Answer, Saved>;
}

function carryOut(command: MasterCommand, leadership: Leadership): Effect.Effect<void, ClusterError, Messaging> {
  switch (command._tag) {
    case "Save":
      return leadership.save(command.key, command.value);
    case "Erase":
      return leadership.erase(command.key);
    case "Wake":
      return Effect.flatMap(Messaging, (messaging) => messaging.publish(wakeChannel(command.id), null));
    case "DropArchive":
      return dropArchive(command.driverId);
    case "Log":
      return Effect.logInfo(command.text);
  }
}

/** A machine that has thrown is in doubt. The next leader starts from what was saved. */
function stepDown(cause: unknown): ClusterError {
  return new ClusterError({ message: `The master steps down. ${messageOf(cause)}`, cause });
}

/** Stands by, then leads with the given machine. It fails when it is deposed or its machine throws. */
export function runMaster<Request, Answer, Saved>(
  options: MasterOptions<Request, Answer, Saved>,
): Effect.Effect<never, ClusterError, Messaging | Config> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    const config = yield* Config;
    const policy = { workerTimeoutMs: config.get("worker.timeout"), retainedJobs: config.get("deploy.retainedJobs") };
    const intervalMs = config.get("master.leaseTimeout") / RENEWALS_PER_LEASE;
    const masterId = `master-${randomUUID().slice(0, 8)}`;
    const leadership = yield* becomeLeader(masterId);
    const machine = options.start(leadership.term, yield* leadership.load(options.saved), policy);
    const deposed = yield* Deferred.make<never, ClusterError>();
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1);
    const state = (): "recovering" | "alive" => (machine.recovering ? "recovering" : "alive");
    let announced = "";

    const step = <Result>(decide: () => Result): Effect.Effect<Result> =>
      Effect.gen(function* () {
        machine.setTime(yield* Clock.currentTimeMillis);
        const result = yield* Effect.try({ try: decide, catch: stepDown });
        for (const command of machine.takeCommands()) yield* carryOut(command, leadership);
        if (announced !== state()) yield* Effect.logInfo(`Master ${masterId} leads, and is ${state()}.`);
        announced = state();
        return result;
      }).pipe(
        // It keeps its turn, so that nothing more is decided or answered.
        Effect.catchAll((error) => Effect.zipRight(Deferred.fail(deposed, error), Effect.never)),
        inTurn,
        Effect.provideService(Messaging, messaging),
      );

    yield* messaging.serve(options.channel, (request) => step(() => machine.request(request)));
    yield* messaging.serve(SubmitDriver, (submission) => step(() => machine.submit(submission)));
    yield* messaging.serve(KillJob, (id) => step(() => machine.kill(id)));
    yield* messaging.serve(GetStatus, () => step(() => ({ masterId, state: state(), ...machine.status() })));
    const lead = leadership.renew.pipe(
      Effect.zipRight(step(() => machine.tick(intervalMs))),
      Effect.zipRight(Effect.sleep(intervalMs)),
      Effect.forever,
    );
    return yield* Effect.raceFirst(lead, Deferred.await(deposed));
  }).pipe(Effect.scoped);
}
