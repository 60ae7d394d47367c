import type { Shipment } from "@hibana/closure";
import { trustArrays } from "@hibana/records";
import { FetchObject } from "../contract/host.ts";
import { objectKeys } from "../contract/plan.ts";
import { PermanentError } from "../failures.ts";
import { type Attempt, currentAttempt } from "../runtime/attempt.ts";
import { type Opened, openFor } from "./opening.ts";

/** This thread's copy of each broadcast that it has read, by shared-object key. */
const copies = new Map<string, Opened>();

export function forgetBroadcasts(keys: readonly string[]): void {
  for (const key of keys) copies.delete(key);
}

export function destroyedMessage(id: number): string {
  return `Broadcast ${id} was used after destroy().`;
}

class TaskBroadcast {
  readonly id: number;
  #attempt: Attempt | undefined;
  #value: unknown;

  constructor(id: number) {
    this.id = id;
  }

  get value(): unknown {
    const attempt = currentAttempt();
    if (attempt && attempt !== this.#attempt) this.#load(attempt);
    return this.#value;
  }

  #load(attempt: Attempt): void {
    const key = objectKeys.broadcast(this.id);
    let copy = copies.get(key);
    if (!copy) {
      const shipment = attempt.host.call(FetchObject, { key, keepOnExecutor: true }) as Shipment | undefined;
      if (!shipment) throw new PermanentError(destroyedMessage(this.id));
      copy = openFor(-1, shipment, "broadcast.value");
      copies.set(key, copy);
    }
    copy.enter();
    if (copy.mayExtendArrays) trustArrays(false);
    this.#attempt = attempt;
    this.#value = copy.value;
    attempt.defer(() => {
      // Letting go here allows a destroyed broadcast to be freed while the stage's functions are still kept.
      this.#value = undefined;
      const wasKept = copies.delete(key);
      copy.assertUnchanged(attempt.mayChangeObjects);
      if (wasKept) copies.set(key, copy);
    });
  }
}

export function reviveBroadcast(id: number): TaskBroadcast {
  return new TaskBroadcast(id);
}
