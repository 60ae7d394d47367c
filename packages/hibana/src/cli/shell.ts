import * as Command from "@effect/cli/Command";
import * as Options from "@effect/cli/Options";
import * as Effect from "effect/Effect";
import { conf, optional, settingsFrom } from "./settings.ts";

const master = optional(Options.text("master"), "Where jobs run. The default is local[*].");

export const shell = Command.make("shell", { master, conf }, (options) =>
  Effect.gen(function* () {
    const { written } = yield* settingsFrom(options.conf, options.master);
    // With the transform in place, the files that the user imports are instrumented, and nothing restarts.
    yield* Effect.promise(() => import("@hibana/closure/preload"));
    const [{ makeContext }, { runShell }] = yield* Effect.promise(() =>
      Promise.all([import("../context.ts"), import("./shell/repl.ts")]),
    );
    const sc = yield* makeContext({
      conf: { "app.name": "shell", "ui.enabled": Boolean(process.stdin.isTTY), ...written },
    });
    return yield* Effect.promise(() => runShell(sc));
  }).pipe(Effect.scoped),
);
