import { type Shippable, shipAs } from "@hibana/closure";
import { copyValue } from "@hibana/records";
import { type Merge, plus } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Driver } from "../driver/driver.ts";
import { UsageError } from "../errors.ts";

function unregister(driver: Driver, id: number): Effect.Effect<void> {
  return Effect.sync(() => driver.accumulators.delete(id));
}

/** A total that tasks add to and the driver reads. Each partition counts once, whatever is retried. */
export class Accumulator<Value> implements Shippable {
  readonly id: number;
  readonly #driver: Driver;
  readonly #merge: Merge<Value> | undefined;
  #value: Value;

  constructor(driver: Driver, zero: Value, merge?: Merge<Value>) {
    if (!merge && !["number", "bigint", "string"].includes(typeof zero)) {
      throw new UsageError({
        message: "An accumulator of anything but numbers, bigints or strings needs a merge function.",
      });
    }
    this.id = driver.nextId("variable");
    this.#driver = driver;
    this.#merge = merge;
    this.#value = copyValue(zero);
    driver.accumulators.set(this.id, new WeakRef(this as Accumulator<unknown>));
    driver.cleaner.watch(this, unregister(driver, this.id));
  }

  get value(): Value {
    return this.#value;
  }

  add(added: Value): void {
    this.#value = (this.#merge ?? plus)(this.#value, added);
  }

  belongsTo(driver: object): boolean {
    return driver === this.#driver;
  }

  [shipAs](): ReturnType<Shippable[typeof shipAs]> {
    return { factory: { module: "@hibana/task", export: "reviveAccumulator" }, args: [this.id, this.#merge] };
  }
}
