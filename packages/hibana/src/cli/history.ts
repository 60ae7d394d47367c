import { existsSync } from "node:fs";
import { Config, FileError } from "@hibana/core";
import { historyOptions } from "@hibana/ui";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { resolveOptions } from "../options.ts";
import { command } from "./parse.ts";

export const history = command({
  summary: "Serve the web UI for past runs.",
  examples: ["", "--dir /shared/runs --port 9000"],
  flags: { dir: "eventLog.dir", port: "history.ui.port", host: "ui.host" },
  run: Effect.fnUntraced(function* ({ flags, conf }) {
    const { settings } = yield* resolveOptions({ conf });
    const options = historyOptions(settings);
    if (flags.dir !== undefined && !existsSync(options.dir))
      return yield* new FileError({ message: `There is no folder at ${options.dir}.`, path: options.dir });
    const { serveHistory } = yield* Effect.promise(() => import("@hibana/ui/web/history-server"));
    yield* Console.log(yield* Effect.provideService(serveHistory(options), Config, settings));
    yield* Console.error(`Serving the runs in ${options.dir}. Ctrl-C stops it.`);
    return yield* Effect.never;
  }, Effect.scoped),
});
