import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import type { TaskCaller } from "./services/executor.ts";

/** What threads hold on the main thread between requests. Each is released on request, or else when its task ends. */
export class TaskLeases<Value> {
  private readonly held = new Map<string, { readonly value: Value; readonly scope: Scope.CloseableScope }>();

  /** The thread chooses `id`. */
  get(caller: TaskCaller, id: number): Value | undefined {
    return this.held.get(`${caller.launch.taskId}/${id}`)?.value;
  }

  /** Runs `acquire` unless the lease is open already. */
  open<Failure>(
    caller: TaskCaller,
    id: number,
    acquire: Effect.Effect<Value, Failure, Scope.Scope>,
  ): Effect.Effect<Value, Failure> {
    const key = `${caller.launch.taskId}/${id}`;
    return Effect.gen(this, function* () {
      const known = this.held.get(key);
      if (known) return known.value;
      const scope = yield* Scope.fork(caller.scope, ExecutionStrategy.sequential);
      const value = yield* Scope.extend(acquire, scope);
      this.held.set(key, { value, scope });
      yield* Scope.addFinalizer(
        scope,
        Effect.sync(() => this.held.delete(key)),
      );
      return value;
    });
  }

  close(caller: TaskCaller, id: number): Effect.Effect<void> {
    return Effect.suspend(() => {
      const lease = this.held.get(`${caller.launch.taskId}/${id}`);
      return lease ? Scope.close(lease.scope, Exit.void) : Effect.void;
    });
  }
}
