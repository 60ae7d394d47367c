import { copyValue } from "@hibana/records";
import { PermanentError } from "../failures.ts";
import { type AccumulatorUpdate, type Attempt, currentAttempt } from "../runtime/attempt.ts";
import { currentOpening } from "./opening.ts";

export type Merge<Value> = (total: Value, added: Value) => Value;

export function plus<Value>(total: Value, added: Value): Value {
  return ((total as number) + (added as number)) as Value;
}

/** An accumulator inside a task. Its total starts from the first value, so the driver's zero counts only once. */
class TaskAccumulator {
  readonly #id: number;
  readonly #rddId = currentOpening()?.rddId ?? -1;
  readonly #merge: Merge<unknown>;
  #attempt: Attempt | undefined;
  #update: AccumulatorUpdate | undefined;

  constructor(id: number, merge: Merge<unknown>) {
    this.#id = id;
    this.#merge = merge;
  }

  get value(): never {
    throw new PermanentError("A task can only add to an accumulator. Read its value on the driver, after the action.");
  }

  add(added: unknown): void {
    const attempt = currentAttempt();
    if (this.#update && attempt === this.#attempt) {
      this.#update.value = this.#merge(this.#update.value, added);
      return;
    }
    this.#attempt = attempt;
    this.#update = { id: this.#id, rddId: this.#rddId, value: copyValue(added) };
    attempt?.accumulatorUpdates.push(this.#update);
  }
}

export function reviveAccumulator(id: number, merge: Merge<unknown> = plus): TaskAccumulator {
  return new TaskAccumulator(id, merge);
}
