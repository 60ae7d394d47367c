import * as Effect from "effect/Effect";
import { resolveOptions } from "../options.ts";
import { command } from "./parse.ts";
import { EXAMPLE_CLUSTER } from "./run.ts";

export const shell = command({
  summary: "Try things out at a prompt, with `sc` ready.",
  examples: ["", EXAMPLE_CLUSTER, "< steps.ts"],
  flags: { master: "master" },
  run: Effect.fnUntraced(function* ({ conf }) {
    const { written } = (yield* resolveOptions({ conf })).settings;
    // With the transform in place, the files that the user imports are instrumented, and nothing restarts.
    yield* Effect.promise(() => import("@hibana/closure/preload"));
    const [{ makeContext }, { runShell }] = yield* Effect.promise(() =>
      Promise.all([import("../context.ts"), import("./shell/repl.ts")]),
    );
    const sc = yield* makeContext({
      conf: { "app.name": "shell", "ui.enabled": Boolean(process.stdin.isTTY), ...written },
    });
    return yield* Effect.promise(() => runShell(sc));
  }, Effect.scoped),
});
