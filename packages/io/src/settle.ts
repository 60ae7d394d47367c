import type { Awaitable } from "@hibana/core";
import { type Waiting, wait } from "@hibana/task";

/** Waits only for a promise, so that code over a synchronous store stays synchronous. */
export function* settle<Value>(value: Awaitable<Value>): Waiting<Value> {
  return value instanceof Promise ? yield* wait(value) : value;
}

/** Runs thread-style code where promises can simply be awaited. */
export async function complete<Value>(work: Waiting<Value>): Promise<Value> {
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    await Promise.allSettled([step.value]);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
