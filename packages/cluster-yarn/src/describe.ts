import "./settings.ts";
import { executorSettings, executorSize, messageOf, type Room, type Submission } from "@hibana/cluster";
import { makeSettings, type Settings } from "@hibana/core";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type { Description } from "./protocol.ts";

const LEAST_OVERHEAD_BYTES = 384 * 2 ** 20;
/** Each thread has a heap of its own, whose garbage is outside the executor's budget. */
const THREAD_OVERHEAD_BYTES = 256 * 2 ** 20;

/** The container for a process: its memory is only a budget for data, and the runtime needs more. */
export function containerFor({ cores, memoryBytes }: Room, config: Settings): Room {
  const usual = Math.max(LEAST_OVERHEAD_BYTES, Math.ceil(memoryBytes / 10)) + (cores - 1) * THREAD_OVERHEAD_BYTES;
  return { cores, memoryBytes: memoryBytes + (config.get("executor.memoryOverhead") ?? usual) };
}

/** For a driver outside the cluster. */
export function describeApplication(
  application: Pick<Description, "id" | "name" | "about" | "launch">,
  config: Settings,
): Description {
  return {
    ...application,
    queue: config.get("yarn.queue"),
    user: config.get("yarn.user"),
    master: { cores: config.get("yarn.am.cores"), memoryBytes: config.get("yarn.am.memory") },
    executor: containerFor(executorSize(executorSettings(config)), config),
    maxAttempts: config.get("yarn.maxAppAttempts"),
  };
}

/** For a driver that its application master hosts. Gives the complaint if its settings are bad. */
export function describeSubmission(submission: Submission): Description | string {
  const { driverId: id, name, launch, supervise } = submission;
  const describe = (config: Settings): Description => ({
    ...describeApplication({ id, name, launch }, config),
    master: containerFor(submission, config),
    ...(supervise && { maxAttempts: undefined }),
  });
  // Defaults depend on the kind of master, which a submission leaves to its worker to name.
  const described = Effect.map(makeSettings(launch.conf, { master: "yarn://" }), describe);
  return Effect.runSync(Effect.catchAllCause(described, (cause) => Effect.succeed(messageOf(Cause.squash(cause)))));
}
