import { spawnSync } from "node:child_process";
import { hostname } from "node:os";
import { Application, type Conf, Config, type Ending, type Lifecycle, lifecycle, redactor } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { machineSettings } from "../access.ts";
import type { About } from "../master/admin.ts";
import { DRIVER_VARIABLE } from "../master/drivers.ts";
import { masterChannel, type SignOff } from "../master/protocol.ts";
import { KILLED } from "../master/state.ts";
import { type ClusterAddress, Messaging, messagingLayer } from "../nats/messaging.ts";
import { runtimeCommand } from "../processes.ts";

/** A master lists hundreds of these in one reply. The history has more. */
const MAX_REASON = 2000;
/** An error that was leaving the program as its context stopped has ended the process by then. */
const CONFIRM_AFTER_MS = 50;
const LAST_WORD_TIMEOUT_MS = 60_000;

export const AnyMaster = masterChannel(Schema.Never, Schema.Never);

/** What `last-word.ts` reads from its standard input. */
export interface LastWord {
  readonly cluster: ClusterAddress;
  readonly conf: Readonly<Record<string, unknown>>;
  readonly request: SignOff;
}

/** What a driver tells its master of itself, for the cluster's page. */
export const introduction: Effect.Effect<{ name: string; about: About }, never, Application | Config> = Effect.gen(
  function* () {
    const { id: applicationId, name } = yield* Application;
    const driverId = process.env[DRIVER_VARIABLE];
    const about = { applicationId, driverId, host: hostname(), ...(yield* lifecycle).pages };
    return { name: redactor(yield* Config)(name), about };
  },
);

/** An application that its master refuses has ended, whatever its process does next. */
export function heedRefusal(life: Lifecycle, reason: string): void {
  life.overrule({ status: reason === KILLED ? "killed" : "failed", reason });
}

/**
 * Gives the effect that tells the master how the application has ended. If the process exits before that, or ends
 * otherwise afterwards, the master hears that too.
 */
export const prepareSignOff: Effect.Effect<Effect.Effect<void>, never, Application | Config | Messaging> = Effect.gen(
  function* () {
    const [{ id }, config, messaging, life] = yield* Effect.all([Application, Config, Messaging, lifecycle]);
    const isTemporary = config.get("master").startsWith("local-cluster");
    const conf = { ...machineSettings(config, messaging.access), "cluster.connectTimeout": "8s" };
    let told: Ending | undefined;
    const requestFor = ({ status, reason }: Ending): SignOff => {
      const ending = { status, reason: redactor(config)(reason).slice(0, MAX_REASON) };
      return { _tag: "SignOff", id, ending };
    };

    // Nothing asynchronous can run at exit, so a process of its own makes the call.
    life.atExit(() => {
      if (told === life.ending || isTemporary) return;
      const word: LastWord = { cluster: messaging.cluster, conf, request: requestFor(life.ending) };
      const [program, ...args] = runtimeCommand(new URL("./last-word.ts", import.meta.url));
      const options = { input: JSON.stringify(word), encoding: "utf8", timeout: LAST_WORD_TIMEOUT_MS } as const;
      if (spawnSync(program, args, options).stdout?.includes(KILLED)) heedRefusal(life, KILLED);
    });

    const tell = Effect.fnUntraced(function* (by: Messaging["Type"], isProvisional: boolean) {
      const { ending } = life;
      const { answer } = yield* by.request(AnyMaster, { ...requestFor(ending), isProvisional });
      if (answer._tag === "Refused") heedRefusal(life, answer.reason);
      if (answer._tag === "Refused" || !isProvisional) told = answer._tag === "Refused" ? life.ending : ending;
    });

    /** The context's connection has closed by now, and no connection holds the process open. */
    function confirm(): void {
      const alive = setInterval(() => {}, 2 ** 30);
      const connection = Layer.provide(messagingLayer(messaging.cluster), Config.layer(conf as Conf));
      const call = Effect.flatMap(Messaging, (fresh) => tell(fresh, false));
      Effect.runFork(
        Effect.provide(call, connection).pipe(Effect.ignore, Effect.ensuring(Effect.sync(() => clearInterval(alive)))),
      );
    }

    return Effect.suspend(() => {
      const isProvisional = life.ending.status === "succeeded" && !isTemporary;
      return tell(messaging, isProvisional).pipe(
        Effect.map(() => told || setTimeout(confirm, CONFIRM_AFTER_MS)),
        Effect.ignore,
      );
    });
  },
);
