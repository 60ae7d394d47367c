import { type Shippable, shipAs } from "@hibana/closure";
import { destroyedMessage, objectKeys, type Snapshot } from "@hibana/task";
import { callSite } from "../driver/call-site.ts";
import type { Driver } from "../driver/driver.ts";
import { explain, snapshot } from "../driver/origin.ts";
import { UsageError } from "../errors.ts";

/** A read-only value that is sent to each executor once, however many tasks and stages read it. */
export class Broadcast<Value> implements Shippable {
  readonly id: number;
  readonly #driver: Driver;
  #held: { readonly value: Value; readonly snapshot: Snapshot } | undefined;

  constructor(driver: Driver, value: Value) {
    this.id = driver.nextId("variable");
    this.#driver = driver;
    const key = objectKeys.broadcast(this.id);
    try {
      this.#held = { value, snapshot: snapshot(value) };
    } catch (error) {
      throw explain({ operation: "broadcast", callSite: callSite() }, error);
    }
    const { bytes, modules } = this.#held.snapshot;
    driver.services.objects.set(key, { bytes, modules });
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
    // The value's `executorLocal`s travel with the handle, so that a task waits for them before it starts.
    const locals = this.#held.snapshot.handles?.filter((handle) => handle.startsWithWait) ?? [];
    return { factory: { module: "@hibana/task", export: "reviveBroadcast" }, args: [this.id, ...locals] };
  }
}
