import { classShipment } from "@hibana/closure";
import { objectKeys } from "@hibana/task";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { GetObject } from "../protocol.ts";
import { DRIVER, Transport } from "../services/transport.ts";

/** Answers for the keys that it knows, and gives `undefined` for the rest. */
export type ObjectSource = (key: string) => unknown;

const CLASS_PREFIX = objectKeys.class("");

/** What executors fetch from the driver: plans, broadcasts, classes and partitions' data. */
export class SharedObjects extends Context.Tag("hibana/SharedObjects")<
  SharedObjects,
  { readonly values: Map<string, unknown>; readonly sources: Set<ObjectSource> }
>() {
  static readonly layer: Layer.Layer<SharedObjects, never, Transport> = Layer.scoped(
    SharedObjects,
    Effect.gen(function* () {
      const values = new Map<string, unknown>();
      const sources = new Set<ObjectSource>();
      const find = (key: string): unknown => {
        if (key.startsWith(CLASS_PREFIX)) return classShipment(key.slice(CLASS_PREFIX.length));
        let value = values.get(key);
        for (const source of sources) value ??= source(key);
        return value;
      };
      yield* (yield* Transport).serve(DRIVER, GetObject, (key) => Effect.sync(() => find(key)));
      return { values, sources };
    }),
  );
}
