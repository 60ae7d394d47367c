import { ClusterError } from "@hibana/core";
import * as Effect from "effect/Effect";

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** `action` completes "Cannot …". */
export function attempt<Value>(action: string, run: () => Value | Promise<Value>): Effect.Effect<Value, ClusterError> {
  return Effect.tryPromise({
    try: async () => run(),
    catch: (cause) => new ClusterError({ message: `Cannot ${action}: ${messageOf(cause)}`, cause }),
  });
}
