import { AsyncLocalStorage } from "node:async_hooks";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";

/** The pool and group that jobs started here belong to. */
export interface JobScope {
  readonly pool?: string;
  readonly group?: string;
}

/** Promises carry the scope in async context, and Effects in their fiber. */
const asyncScope = new AsyncLocalStorage<JobScope>();
export const fiberScope: FiberRef.FiberRef<JobScope> = FiberRef.unsafeMake<JobScope>({});

export function currentScope(): JobScope | undefined {
  return asyncScope.getStore();
}

export function runInScope<Result>(scope: JobScope, body: () => Result): Result {
  return asyncScope.run({ ...currentScope(), ...scope }, body);
}

export function inScope<A, E, R>(scope: JobScope | undefined, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
  return scope ? Effect.locallyWith(effect, fiberScope, (outer) => ({ ...outer, ...scope })) : effect;
}
