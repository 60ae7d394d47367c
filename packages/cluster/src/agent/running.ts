import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { KILL_NOTES_VARIABLE } from "@hibana/core";
import { orElse } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import { messageOf } from "../attempt.ts";
import { KILLED } from "../master/state.ts";
import { ManagedProcess, type ProcessEnd, runtimeCommand } from "../processes.ts";
import {
  type ContainerExit,
  type ContainerOrder,
  type ContainerStatus,
  ON_REQUEST,
  RESTART_EXIT_CODE,
} from "./container.ts";

const KILL_GRACE_MS = 2000;
/** How long a container that nobody needs any more may take to end by itself. */
const LOST_GRACE_MS = 1000;

/** Tells the history of a driver that could not record its own end. One that has no history lists no notes. */
function writeKillNotes(list: string): void {
  for (const note of readFileSync(list, "utf8").split("\n").filter(Boolean)) {
    writeFileSync(`${note}.tmp`, KILLED);
    renameSync(`${note}.tmp`, note);
  }
}

/** One container on this node, from its start until its manager has heard how it ended. */
export class RunningContainer {
  readonly ended: Promise<ContainerExit>;
  exit: ContainerExit | undefined;
  readonly #order: ContainerOrder;
  #process: ManagedProcess | undefined;
  #stoppedBy: ContainerExit | undefined;

  constructor(order: ContainerOrder, entry: URL, logFile: string) {
    this.#order = order;
    this.ended = this.#run(entry, logFile)
      .catch((error): ContainerExit => ({ outcome: "failed", reason: `it could not start: ${messageOf(error)}` }))
      .then((exit) => {
        this.exit = exit;
        return exit;
      });
  }

  get pid(): number | undefined {
    return this.#process?.pid;
  }

  get status(): ContainerStatus {
    const { id, ownerId, cores, memoryBytes } = this.#order.spec;
    return { id, ownerId, cores, memoryBytes, exit: this.exit };
  }

  /** A driver may first tidy up. An executor has nothing to tidy that the node does not. */
  kill(exit: ContainerExit): void {
    if (this.#stoppedBy) return;
    this.#stoppedBy = exit;
    if (this.#order.spec.launch._tag === "Executor") this.#process?.signal("SIGKILL");
    else void this.#process?.stop(KILL_GRACE_MS);
  }

  /** Waits for its end, and brings that about if it does not come soon. */
  awaitEnd(reason: string): Effect.Effect<ContainerExit> {
    const ended = Effect.promise(() => this.ended);
    return Effect.orElse(Effect.timeout(Effect.interruptible(ended), LOST_GRACE_MS), () => {
      this.kill({ outcome: "stopped", reason });
      return ended;
    });
  }

  drain(): void {
    if (this.#order.spec.launch._tag === "Executor") this.#process?.signal("SIGTERM");
  }

  async #run(entry: URL, logFile: string): Promise<ContainerExit> {
    const { spec, localDir } = this.#order;
    for (const folder of [localDir, dirname(logFile)]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    // It holds secrets, which a command line would show to every user.
    const orderFile = join(localDir, "order.json");
    writeFileSync(orderFile, JSON.stringify(this.#order), { mode: 0o600 });
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("HIBANA_"));
    const killNotes = join(localDir, "kill-notes");
    const env = { ...Object.fromEntries(inherited), ...spec.env };
    if (spec.launch._tag === "Driver") {
      env[KILL_NOTES_VARIABLE] = killNotes;
      // Its history belongs with the worker's own files.
      if (process.env.HIBANA_HOME) env.HIBANA_HOME = resolve(process.env.HIBANA_HOME);
    }
    const child = new ManagedProcess({
      command: runtimeCommand(entry, orderFile),
      env,
      cwd: localDir,
      logFile,
      tether: "SIGKILL",
    });
    this.#process = child;
    const end = await child.ended;
    if (end.code === null && this.#stoppedBy?.reason === ON_REQUEST) orElse(() => writeKillNotes(killNotes), undefined);
    return this.#stoppedBy ?? this.#explain(end, child);
  }

  async #explain({ code, how }: ProcessEnd, child: ManagedProcess): Promise<ContainerExit> {
    if (code === 0) return { outcome: "finished", reason: "it finished" };
    if (code === RESTART_EXIT_CODE && this.#order.spec.launch._tag === "Executor") {
      return { outcome: "stopped", reason: "it restarted to stop a cancelled task" };
    }
    const words = code === null ? "" : await child.lastWords();
    return { outcome: "failed", reason: `its process ${how}${words && `, and its log ends:\n${words}`}` };
  }
}
