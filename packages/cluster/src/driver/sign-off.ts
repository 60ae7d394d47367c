import { spawnSync } from "node:child_process";
import { hostname } from "node:os";
import { Application, Config, type Ending, type Lifecycle, lifecycle, redactor } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { machineSettings } from "../access.ts";
import type { About } from "../master/admin.ts";
import { DRIVER_VARIABLE } from "../master/drivers.ts";
import { masterChannel, type SignOff } from "../master/protocol.ts";
import { KILLED } from "../master/state.ts";
import { type ClusterAddress, Messaging } from "../nats/messaging.ts";
import { runtimeCommand } from "../processes.ts";

/** A master lists hundreds of these in one reply. The history has more. */
const MAX_REASON = 2000;
const LAST_WORD_TIMEOUT_MS = 15_000;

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
    let told: Ending | undefined;
    const requestFor = ({ status, reason }: Ending): SignOff => {
      const ending = { status, reason: redactor(config)(reason).slice(0, MAX_REASON) };
      return { _tag: "SignOff", id, ending };
    };

    // Nothing asynchronous can run at exit, so a process of its own makes the call.
    life.atExit(() => {
      if (told === life.ending || config.get("master").startsWith("local-cluster")) return;
      const conf = { ...machineSettings(config, messaging.access), "cluster.connectTimeout": "4s" };
      const word: LastWord = { cluster: messaging.cluster, conf, request: requestFor(life.ending) };
      const [program, ...args] = runtimeCommand(new URL("./last-word.ts", import.meta.url));
      const options = { input: JSON.stringify(word), encoding: "utf8", timeout: LAST_WORD_TIMEOUT_MS } as const;
      if (spawnSync(program, args, options).stdout?.includes(KILLED)) heedRefusal(life, KILLED);
    });

    return Effect.gen(function* () {
      const { ending } = life;
      const { answer } = yield* messaging.request(AnyMaster, requestFor(ending));
      told = ending;
      if (answer._tag !== "Refused") return;
      heedRefusal(life, answer.reason);
      told = life.ending;
    }).pipe(Effect.ignore);
  },
);
