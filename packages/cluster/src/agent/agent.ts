import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { ClusterError, Config, type FileError, type Settings, type Transport } from "@hibana/core";
import { removeFolder, scratchFolder, sharedMemoryFolder } from "@hibana/executor";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Runtime from "effect/Runtime";
import * as Schedule from "effect/Schedule";
import * as Scope from "effect/Scope";
import { machineSettings } from "../access.ts";
import { attempt } from "../attempt.ts";
import { Connection, livenessOf } from "../link/connection.ts";
import { listen, type Place } from "../link/sockets.ts";
import { fits } from "../master/placement.ts";
import type { WorkerInfo } from "../master/protocol.ts";
import { Messaging } from "../nats/messaging.ts";
import { Pulse } from "../pulse.ts";
import type { ContainerExit, ContainerSpec, ContainerStatus } from "./container.ts";
import { makeKeeper, type ShuffleFiles } from "./keeper.ts";
import { logFile, removeOldLogs, serveLogs } from "./logs.ts";
import { RunningContainer } from "./running.ts";

const LOG_SWEEP_INTERVAL_MS = 30 * 60_000;

export type NodeInfo = Omit<WorkerInfo, "instance">;

export interface AgentOptions {
  readonly node: NodeInfo;
  /** Where logs are kept. Scratch files go under `local.dir`. */
  readonly workDir: string;
  /** The module that containers run. It is given the path of a `ContainerOrder`. */
  readonly entry: URL;
  readonly shuffleFiles: ShuffleFiles;
}

/** An application or driver that has files on this node. */
interface Owner {
  readonly scope: Scope.CloseableScope;
  readonly folder: string;
  readonly offHeapDir: string;
  readonly keeper: Transport["Type"];
  readonly containers: Map<string, RunningContainer>;
  token: string | undefined;
}

interface AgentResources {
  readonly config: Settings;
  readonly messaging: Messaging["Type"];
  readonly scope: Scope.Scope;
  readonly scratch: string;
  readonly offHeap: string;
  readonly logDir: string;
  readonly keeper: Place;
  readonly owners: Map<string, Owner>;
}

/** Starts, watches and kills the containers of one node. It decides nothing: its manager does. */
export class NodeAgent {
  readonly node: NodeInfo;
  /** Woken whenever a container ends, and when draining begins. */
  readonly pulse = new Pulse();
  draining = false;
  readonly #options: AgentOptions;
  readonly #resources: AgentResources;
  readonly #containers = new Map<string, RunningContainer>();
  /**
   * Shares that were granted with nothing to run in them. They are reported as containers are, so that a new leader
   * learns of them and never gives them out twice.
   */
  readonly #holds = new Map<string, { status: ContainerStatus; started?: true }>();
  readonly #inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1);

  constructor(options: AgentOptions, resources: AgentResources) {
    this.node = options.node;
    this.#options = options;
    this.#resources = resources;
  }

  /** Those that run, and those that have ended but are not yet acknowledged. */
  containers(): ContainerStatus[] {
    const all = new Map(Array.from(this.#containers, ([id, container]) => [id, container.status]));
    for (const [id, { status }] of this.#holds) all.set(id, { ...status, exit: status.exit ?? all.get(id)?.exit });
    return [...all.values()];
  }

  /** The applications and drivers that have files here. */
  owners(): string[] {
    return [...this.#resources.owners.keys()];
  }

  pidOf(containerId: string): number | undefined {
    return this.#containers.get(containerId)?.pid;
  }

  /** Whether the container was granted empty, rather than with a program. */
  isHold(containerId: string): boolean {
    return this.#holds.has(containerId);
  }

  /** Does nothing for a container that has been launched before. The master hears of it at once: someone may wait. */
  launch(spec: ContainerSpec): Effect.Effect<void> {
    const { id, ownerId, cores, memoryBytes, launch } = spec;
    const status = { id, ownerId, cores, memoryBytes };
    const hold = Effect.sync(() => this.#holds.has(id) || this.#holds.set(id, { status }));
    const isHold = launch._tag === "Manager" && launch.program === undefined;
    return Effect.andThen(isHold ? hold : this.#inTurn(this.#run(spec)), this.pulse.wake);
  }

  /** Runs a process in a share that is held for its owner. Gives whether there is such a share. */
  start(spec: ContainerSpec): Effect.Effect<boolean> {
    return Effect.suspend(() => {
      const hold = this.#holds.get(spec.id);
      if (hold?.status.ownerId !== spec.ownerId || hold.status.exit || !fits(spec, hold.status))
        return Effect.succeed(false);
      hold.started = true;
      return Effect.as(this.#inTurn(this.#run(spec)), true);
    });
  }

  /** The application hears `reason`. Only with `failed` do the container's tasks lose an attempt. */
  kill(containerId: string, reason: string, outcome: "stopped" | "failed" = "stopped"): void {
    const hold = this.#holds.get(containerId);
    if (hold && !hold.started) {
      hold.status = { ...hold.status, exit: { outcome, reason } };
      this.pulse.wake();
    } else this.#containers.get(containerId)?.kill({ outcome, reason });
  }

  /** Stops reporting a container that has ended. */
  acknowledge(containerId: string): void {
    this.#holds.delete(containerId);
    if (this.#containers.get(containerId)?.exit) this.#containers.delete(containerId);
  }

  /** Kills what is left of an application or driver, and removes everything of it but its logs. */
  removeOwner(ownerId: string): Effect.Effect<void> {
    return Effect.suspend(() => {
      const owner = this.#resources.owners.get(ownerId);
      this.#resources.owners.delete(ownerId);
      return owner ? Scope.close(owner.scope, Exit.void) : Effect.void;
    });
  }

  /** Takes no more work, and waits for what runs, for `worker.drainTimeout` at most. */
  readonly drain: Effect.Effect<void> = Effect.gen(this, function* () {
    this.draining = true;
    this.pulse.wake();
    const containers = [...this.#containers.values()];
    for (const container of containers) container.drain();
    const ended = Effect.promise(() => Promise.all(containers.map((container) => container.ended)));
    const timeoutMs = this.#resources.config.get("worker.drainTimeout");
    yield* Effect.ignore(Effect.timeout(Effect.interruptible(ended), timeoutMs));
    for (const container of containers) container.kill({ outcome: "stopped", reason: "its worker shut down" });
    yield* ended;
  });

  #run(spec: ContainerSpec): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const { messaging, config, keeper, logDir, owners } = this.#resources;
      const owner = owners.get(spec.ownerId) ?? (yield* this.#addOwner(spec.ownerId));
      if (owner.containers.has(spec.id) || this.#containers.has(spec.id)) return;
      if (spec.launch._tag === "Executor") owner.token = spec.launch.driver.token;
      const { cluster, network, access } = messaging;
      const conf = machineSettings(config, access);
      const membership = spec.launch._tag === "Executor" ? undefined : { cluster, conf, cwd: process.cwd() };
      const folders = { localDir: join(owner.folder, spec.id), offHeapDir: owner.offHeapDir };
      const order = { spec, host: this.node.host, rack: this.node.rack, network, keeper, membership, ...folders };
      const container = new RunningContainer(order, this.#options.entry, logFile(logDir, spec.ownerId, spec.id));
      owner.containers.set(spec.id, container);
      this.#containers.set(spec.id, container);
      const name = `Container ${spec.id} of ${spec.ownerId}`;
      if (container.pid) yield* Effect.logInfo(`${name} started as process ${container.pid}.`);
      const run = Runtime.runSync(yield* Effect.runtime<never>());
      container.ended.then(({ reason }) => {
        run(Effect.logInfo(`${name} ended: ${reason.split("\n")[0]}`));
        this.pulse.wake();
      });
      if (this.draining) container.kill({ outcome: "stopped", reason: "its worker is shutting down" });
    });
  }

  #addOwner(ownerId: string): Effect.Effect<Owner> {
    return Effect.gen(this, function* () {
      const scope = yield* Scope.fork(this.#resources.scope, ExecutionStrategy.sequential);
      const containers = new Map<string, RunningContainer>();
      const folder = join(this.#resources.scratch, ownerId);
      const offHeapDir = join(this.#resources.offHeap, `${ownerId}-off-heap`);
      const endAll = Effect.forEach(containers, ([, container]) => container.awaitEnd("its application ended"), {
        concurrency: "unbounded",
      });
      yield* Scope.addFinalizer(scope, Effect.all([endAll, removeFolder(folder), removeFolder(offHeapDir)]));
      const awaitEnd = (id: string): Effect.Effect<ContainerExit, Error> =>
        containers.get(id)?.awaitEnd("its driver lost touch with it") ??
        new ClusterError({ message: "Cannot end a container: it never ran here" });
      const keeper = yield* Scope.extend(makeKeeper(folder, this.#options.shuffleFiles, awaitEnd), scope);
      const owner = { scope, folder, offHeapDir, keeper, containers, token: undefined };
      this.#resources.owners.set(ownerId, owner);
      return owner;
    });
  }
}

/** Closing the scope ends every container. So does the death of this process. */
export function makeNodeAgent(
  options: AgentOptions,
): Effect.Effect<NodeAgent, ClusterError | FileError, Config | Messaging | Scope.Scope> {
  return Effect.gen(function* () {
    const config = yield* Config;
    const messaging = yield* Messaging;
    const logDir = resolve(options.workDir, "logs");
    yield* attempt(`make the work folder ${options.workDir}`, () => mkdir(logDir, { recursive: true, mode: 0o700 }));
    const scratch = yield* scratchFolder(config.get("local.dir"));
    const offHeap = yield* sharedMemoryFolder(scratch);
    const owners = new Map<string, Owner>();
    // The drivers set the pace of these connections, and may be busy for as long as their executors would wait.
    const liveness = { ...livenessOf(config), timeoutMs: config.get("driver.timeout") };
    const runtime = yield* Effect.runtime<never>();
    const keeper = yield* listen(messaging.network, 0, {
      tokenOf: (ownerId) => owners.get(ownerId)?.token,
      admit(socket, ownerId) {
        const owner = owners.get(ownerId);
        if (!owner) throw new Error("The application has ended.");
        const connection = new Connection(socket, { local: owner.keeper, runtime, liveness });
        const close = Effect.sync(() => connection.close("the application ended"));
        Runtime.runSync(runtime, Scope.addFinalizer(owner.scope, close));
      },
    });
    yield* serveLogs(options.node.id, logDir);
    const ttlMs = config.get("worker.cleanup.appDataTtl");
    const sweep = Effect.flatMap(Clock.currentTimeMillis, (now) =>
      Effect.ignore(removeOldLogs(logDir, now - ttlMs, (ownerId) => owners.has(ownerId))),
    );
    yield* Effect.forkScoped(
      Effect.repeat(sweep, Schedule.spaced(Math.min(Math.max(ttlMs, 1000), LOG_SWEEP_INTERVAL_MS))),
    );
    const scope = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel);
    return new NodeAgent(options, { config, messaging, scope, scratch, offHeap, logDir, keeper, owners });
  });
}
