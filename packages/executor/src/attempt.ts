import type { TaskCaller } from "@hibana/core";
import type { TaskLaunch } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Scope from "effect/Scope";

/** A task that a thread has made requests for. Most short tasks never get one, nor most of these a scope. */
export class Attempt implements TaskCaller {
  readonly launch: TaskLaunch;
  readonly slot: number;
  readonly #requests = new Set<Fiber.RuntimeFiber<unknown, unknown>>();
  #scope: Scope.CloseableScope | undefined;
  #succeeded = false;

  constructor(launch: TaskLaunch, slot: number) {
    this.launch = launch;
    this.slot = slot;
  }

  get scope(): Scope.Scope {
    this.#scope ??= Effect.runSync(Scope.make());
    return this.#scope;
  }

  readonly succeeded = (): boolean => this.#succeeded;

  /** Interrupts this request if the task ends first. */
  own(request: Fiber.RuntimeFiber<unknown, unknown>): void {
    this.#requests.add(request);
    request.addObserver(() => this.#requests.delete(request));
  }

  /** What is left to do before the driver may hear of the end, if anything. */
  end(succeeded: boolean): Effect.Effect<void> | undefined {
    this.#succeeded = succeeded;
    if (!this.#scope && this.#requests.size === 0) return undefined;
    return Fiber.interruptAll([...this.#requests]).pipe(
      Effect.andThen(() => this.#scope && Scope.close(this.#scope, Exit.void)),
      Effect.asVoid,
    );
  }
}

/** The caller while a thread starts or stops. It suits only handlers that keep nothing for a task. */
export function betweenTasks(endpoint: string, slot: number): TaskCaller {
  const refuse = (): never => {
    throw new Error(`"${endpoint}" needs a running task.`);
  };
  return {
    slot,
    succeeded: refuse,
    get launch() {
      return refuse();
    },
    get scope() {
      return refuse();
    },
  };
}
