import { randomUUID } from "node:crypto";
import { type Shippable, shipAs } from "@hibana/closure";
import type { SharedHandle } from "../plan/call.ts";
import { currentOpening } from "./opening.ts";

interface State {
  /** Set while an async `init` is running. */
  pending?: Promise<unknown> | undefined;
  value?: unknown;
  readonly dispose: ((value: never) => unknown) | undefined;
}

const states = new Map<string, State>();

function start(id: string, init: () => unknown, dispose: State["dispose"]): State {
  const made = init();
  const state: State = { dispose, value: made };
  states.set(id, state);
  if (made instanceof Promise) {
    state.pending = made.then(
      (value) => Object.assign(state, { value, pending: undefined }),
      (error) => {
        // The next attempt tries again.
        states.delete(id);
        throw error;
      },
    );
    state.pending.catch(() => {});
  }
  return state;
}

function getter(id: string, init: () => unknown, dispose: State["dispose"]): () => unknown {
  const factory = { module: "@hibana/task", export: "reviveExecutorLocal" };
  const handle: Shippable & SharedHandle = {
    [shipAs]: () => ({ factory, args: [id, init, dispose] }),
    startsWithWait: true,
  };
  return Object.assign(() => (states.get(id) ?? start(id, init, dispose)).value, handle);
}

/**
 * Mutable state made once for each executor thread, such as a client or a memo table. A task whose functions use it
 * waits for `init` first, so the getter gives the value itself even when `init` is async.
 *
 * @example
 * const db = executorLocal(() => connect(url), (client) => client.close());
 * ids.mapAsync((id) => db().get(id));
 */
export function executorLocal<Value>(
  init: () => Value,
  dispose?: (value: Awaited<Value>) => unknown,
): () => Awaited<Value> {
  return getter(randomUUID(), init, dispose) as () => Awaited<Value>;
}

export function reviveExecutorLocal(id: string, init: () => unknown, dispose: State["dispose"]): () => unknown {
  const pending = currentOpening()?.pending;
  // Deferred until the shipment is whole, and until those that `init` itself uses are ready.
  const earlier = [...(pending ?? [])];
  const ready = async (): Promise<unknown> => {
    await Promise.all(earlier);
    return (states.get(id) ?? start(id, init, dispose)).pending;
  };
  if (!states.has(id) || states.get(id)?.pending) pending?.push(ready());
  return getter(id, init, dispose);
}

export async function disposeExecutorLocals(): Promise<void> {
  for (const { dispose, value, pending } of [...states.values()].reverse()) {
    try {
      if (!pending) await dispose?.(value as never);
    } catch (error) {
      console.error("hibana: disposing of an executorLocal failed:", error);
    }
  }
  states.clear();
}
