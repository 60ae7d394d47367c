import { classShipment } from "@hibana/closure";
import { objectKeys } from "@hibana/task";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { GetObject } from "../protocol.ts";
import { DRIVER, Transport } from "../services/transport.ts";

const CLASS_PREFIX = objectKeys.class("");

/** What executors fetch from the driver: plans, broadcasts and classes. */
export class SharedObjects extends Context.Tag("hibana/SharedObjects")<SharedObjects, Map<string, unknown>>() {
  static readonly layer: Layer.Layer<SharedObjects, never, Transport> = Layer.scoped(
    SharedObjects,
    Effect.gen(function* () {
      const objects = new Map<string, unknown>();
      const find = (key: string): unknown =>
        key.startsWith(CLASS_PREFIX) ? classShipment(key.slice(CLASS_PREFIX.length)) : objects.get(key);
      yield* (yield* Transport).serve(DRIVER, GetObject, (key) => Effect.sync(() => find(key)));
      return objects;
    }),
  );
}
