import { existsSync } from "node:fs";
import * as Command from "@effect/cli/Command";
import * as Options from "@effect/cli/Options";
import { Config, FileError } from "@hibana/core";
import { historyOptions } from "@hibana/ui";
import * as Effect from "effect/Effect";
import { homeFolder } from "../home.ts";
import { conf, optional, settingsFrom } from "./settings.ts";

const flags = {
  dir: optional(Options.text("dir"), "The folder of recorded runs. The default is ~/.hibana/history."),
  port: optional(Options.text("port"), "The port. The default is 18080, and 0 picks a free one."),
  host: optional(Options.text("host"), "The address to listen on. Any but loopback needs a token, which is printed."),
  conf,
};

export const history = Command.make("history", flags, ({ dir, port, host, conf }) =>
  Effect.gen(function* () {
    const given = Object.entries({ "eventLog.dir": dir, "history.ui.port": port, "ui.host": host });
    const pairs = given.flatMap(([key, value]) => (value === undefined ? [] : [`${key}=${value}`]));
    const settings = yield* settingsFrom([...conf, ...pairs]);
    const options = historyOptions(settings, homeFolder("history"));
    if (dir !== undefined && !existsSync(options.dir))
      return yield* new FileError({ message: `There is no folder at ${options.dir}.`, path: options.dir });
    const { serveHistory } = yield* Effect.promise(() => import("@hibana/ui/web/history-server"));
    console.log(yield* Effect.provideService(serveHistory(options), Config, settings));
    console.error(`Serving the runs in ${options.dir}. Ctrl-C stops it.`);
    return yield* Effect.never;
  }).pipe(Effect.scoped),
);
