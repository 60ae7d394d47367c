// Checked by tsc alone.
import { createContext } from "hibana";
import { derived, integer, oneOf, size } from "hibana/core";

const settings = {
  "pond.depth": size("1m", "A size."),
  "pond.fish": integer(undefined, "A number that may be missing."),
  "pond.frogs": integer(
    derived("the depth", (all): number => all.get("pond.depth")),
    "A derived number.",
  ),
  "pond.state": oneOf(["wet", "dry"], "wet", "A choice."),
};

declare global {
  interface HibanaSettings {
    pond: typeof settings;
  }
}

const sc = await createContext({ conf: { "pond.depth": "2g", "spark.pond.state": "dry" }, plugins: { settings } });
sc.conf.get("pond.frogs") satisfies number;
sc.conf.get("executor.memory") satisfies number;
sc.conf.get("s3.region") satisfies string;
sc.conf.get("scheduler.mode") satisfies "FIFO" | "FAIR";
// @ts-expect-error It has no default.
sc.conf.get("pond.fish") satisfies number;
// @ts-expect-error Nor has this.
sc.conf.get("cores.max") satisfies number;
// @ts-expect-error It is read as bytes.
sc.conf.get("pond.depth") satisfies string;
// @ts-expect-error Not one of the choices.
createContext({ conf: { "pond.state": "damp" } });
// @ts-expect-error Not a number.
createContext({ conf: { "kubernetes.allocation.maxPendingPods": true } });
