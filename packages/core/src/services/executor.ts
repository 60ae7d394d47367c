import type { Endpoint, PluginRef, TaskLaunch } from "@hibana/task";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { ExecutorInfo } from "./cluster-manager.ts";

/** The task on whose behalf a thread asks. */
export interface TaskCaller {
  readonly launch: TaskLaunch;
  readonly slot: number;
  /** Closes when the task ends or its thread dies, before the driver hears of it. Leases belong here. */
  readonly scope: Scope.Scope;
  /** Whether the task reported success. Only finalizers of `scope` can tell. */
  readonly succeeded: () => boolean;
}

/** One executor, as the plugins on its main thread see it. */
export class ExecutorEnv extends Context.Tag("hibana/ExecutorEnv")<
  ExecutorEnv,
  {
    readonly info: ExecutorInfo;
    readonly applicationId: string;
    /** Scratch space that exists already, and that whoever started the executor removes. */
    readonly localDir: string;
    /** Shared memory for the application on this host. It outlives the executor, and is created by its first user. */
    readonly offHeapDir: string;
    /** Answers the threads' `host.call`, `callAsync` and `send`. Replies may hold `SharedArrayBuffer`s. */
    serveThreads<Request, Reply>(
      endpoint: Endpoint<Request, Reply>,
      handler: (request: Request, caller: TaskCaller) => Effect.Effect<Reply, Error>,
    ): Effect.Effect<void, never, Scope.Scope>;
  }
>() {}

/** Turns a module's URL on the driver into one that this executor can import. Local executors need none. */
export class ModuleLocator extends Context.Tag("hibana/ModuleLocator")<
  ModuleLocator,
  (url: string) => Effect.Effect<string, Error>
>() {}

/** A service on an executor's main thread that has a counterpart in each worker thread. */
export interface HasThreadPart {
  /** Names a `ThreadPart`. */
  readonly threadPart: PluginRef;
}
