import { randomUUID } from "node:crypto";
import { capturedBy, type Shippable, shipAs } from "@hibana/closure";
import type { SharedHandle } from "../plan/call.ts";
import { currentOpening } from "./opening.ts";

/** Gives this thread's value. */
export interface ExecutorLocal<Value> {
  (): Value;
  /** Waits for an async `init`. Tasks need not call this, but other code on the driver must. */
  ready(): Promise<Value>;
}

interface State {
  /** Set while an async `init` is running. */
  pending?: Promise<unknown> | undefined;
  value?: unknown;
  readonly dispose: ((value: never) => unknown) | undefined;
}

const states = new Map<string, State>();

/** Can be awaited, and says so if it is taken for the value. */
function notReady(pending: Promise<unknown>): unknown {
  return new Proxy(pending, {
    get(_, key) {
      const member = Reflect.get(pending, key);
      if (key in pending || typeof key === "symbol")
        return typeof member === "function" ? member.bind(pending) : member;
      throw new Error(`An async executorLocal was asked for "${key}" before it was ready. Await its ready() first.`);
    },
  });
}

function start(id: string, init: () => unknown, dispose: State["dispose"]): State {
  const made = init();
  const state: State = { dispose, value: made };
  states.set(id, state);
  if (made instanceof Promise) {
    state.pending = made.then(
      (value) => Object.assign(state, { value, pending: undefined }).value,
      (error) => {
        // The next attempt tries again.
        states.delete(id);
        throw error;
      },
    );
    state.pending.catch(() => {});
    state.value = notReady(state.pending);
  }
  return state;
}

function getter(id: string, init: () => unknown, dispose: State["dispose"]): ExecutorLocal<unknown> {
  const factory = { module: "@hibana/task", export: "reviveExecutorLocal" };
  const handle: Shippable & SharedHandle = {
    [shipAs]: () => ({ factory, args: [id, init, dispose] }),
    startsWithWait: true,
  };
  const get = (): unknown => (states.get(id) ?? start(id, init, dispose)).value;
  const ready = async (): Promise<unknown> => {
    if (!states.has(id)) await readyLocalsOf(init);
    return get();
  };
  return Object.assign(get, handle, { ready });
}

/** Lets a function that runs on the driver use its `executorLocal`s as a task would. */
export async function readyLocalsOf(fn: unknown): Promise<void> {
  for (const value of capturedBy(fn)) {
    if (typeof value === "function" && "startsWithWait" in value)
      await (value as unknown as ExecutorLocal<unknown>).ready();
  }
}

/**
 * Mutable state made once for each executor thread, such as a client or a memo table. A task whose functions use it
 * waits for `init` first, so the getter gives the value itself even when `init` is async. The driver has a value of its
 * own if it asks for one, which is disposed of when the context stops.
 *
 * @example
 * const db = executorLocal(() => connect(url), (client) => client.close());
 * ids.mapAsync((id) => db().get(id));
 */
export function executorLocal<Value>(
  init: () => Value,
  dispose?: (value: Awaited<Value>) => unknown,
): ExecutorLocal<Awaited<Value>> {
  return getter(randomUUID(), init, dispose) as ExecutorLocal<Awaited<Value>>;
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

/** One that is still starting is disposed of when it has, and is not waited for. */
export async function disposeExecutorLocals(): Promise<void> {
  const report = (error: unknown): void => console.error("hibana: disposing of an executorLocal failed:", error);
  for (const { dispose, value, pending } of [...states.values()].reverse()) {
    const finish = (made: unknown): Promise<unknown> => Promise.try(() => dispose?.(made as never)).catch(report);
    if (pending) void pending.then(finish, () => {});
    else await finish(value);
  }
  states.clear();
}

let contexts = 0;

/** The driver's own values belong to no one context, and last until each has called the function that this gives. */
export function holdExecutorLocals(): () => Promise<void> {
  contexts++;
  return async () => (--contexts === 0 ? disposeExecutorLocals() : undefined);
}
