import { type Shippable, shipAs } from "@hibana/closure";
import { destroyedMessage, objectKeys } from "@hibana/task";
import { callSite } from "../driver/call-site.ts";
import type { Driver } from "../driver/driver.ts";
import { explain, handlesIn, snapshot } from "../driver/origin.ts";
import { UsageError } from "../errors.ts";

/** A read-only value that is sent to each executor once, however many tasks and stages read it. */
export class Broadcast<Value> implements Shippable {
  readonly id: number;
  readonly #driver: Driver;
  /** The `executorLocal`s in the value. They travel with the handle, so that a task waits for them before it starts. */
  readonly #locals: readonly object[];
  #held: { readonly value: Value } | undefined;

  constructor(driver: Driver, value: Value) {
    this.id = driver.nextId("variable");
    this.#driver = driver;
    this.#held = { value };
    const key = objectKeys.broadcast(this.id);
    try {
      const shipment = snapshot(value);
      this.#locals = handlesIn(shipment).filter((handle) => typeof handle === "function");
      driver.services.objects.values.set(key, shipment);
    } catch (error) {
      throw explain({ operation: "broadcast", callSite: callSite() }, error);
    }
    driver.cleaner.watch(this, driver.dropObject(key));
  }

  get value(): Value {
    if (!this.#held) throw new UsageError({ message: destroyedMessage(this.id) });
    return this.#held.value;
  }

  belongsTo(driver: object): boolean {
    return driver === this.#driver;
  }

  /** Frees every copy now. Reading it afterwards is an error. */
  destroy(): void {
    this.#held = undefined;
    this.#driver.inBackground(this.#driver.dropObject(objectKeys.broadcast(this.id)));
  }

  [shipAs](): ReturnType<Shippable[typeof shipAs]> {
    if (!this.#held) return { refuse: "a broadcast that has been destroyed", remedy: "Broadcast the value again." };
    return { factory: { module: "@hibana/task", export: "reviveBroadcast" }, args: [this.id, ...this.#locals] };
  }
}
