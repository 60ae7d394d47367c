import { preview } from "@hibana/records";
import { cached } from "@hibana/runtime";
import { PermanentError } from "./failures.ts";

/** A user's function, whose types the engine does not know. */
export type Callback = (...args: unknown[]) => unknown;

const sources = new WeakMap<object, string>();

/** Identifies callbacks by their code, so that the same closure, made again in a loop, reuses compiled loops. */
export function codeKey(callbacks: ReadonlyArray<object | undefined>): string {
  return callbacks.map((callback) => callback && cached(sources, callback, () => callback.toString())).join("\0");
}

export function asyncRemedy(operation: string): string {
  return `${operation} needs a synchronous function. Do the asynchronous work first, with mapAsync or an async mapPartitions.`;
}

export function refusePromise(operation: string, promise: Promise<unknown>): never {
  promise.catch(() => {});
  throw new PermanentError(`The function returned a promise, but ${asyncRemedy(operation)}`);
}

export function synchronousResult<Value>(operation: string, value: Value): Value {
  return value instanceof Promise ? refusePromise(operation, value) : value;
}

const EFFECT = Symbol.for("effect/Effect");

/** An Effect does nothing until it is run, and tasks do not load its runtime. */
export function refuseEffect(result: unknown): void {
  if (typeof result === "object" && result !== null && EFFECT in result) {
    throw new PermanentError("The function returned an Effect, which nothing would run. Return Effect.runPromise(…).");
  }
}

export function asIterable(operation: string, value: unknown): Iterable<unknown> {
  if (typeof (value as Iterable<unknown> | undefined)?.[Symbol.iterator] === "function")
    return value as Iterable<unknown>;
  synchronousResult(operation, value);
  throw new TypeError(
    `The function given to ${operation} must return an array or another iterable, not ${preview(value)}`,
  );
}
