import * as Args from "@effect/cli/Args";
import * as CliConfig from "@effect/cli/CliConfig";
import * as Command from "@effect/cli/Command";
import * as Options from "@effect/cli/Options";
import * as ValidationError from "@effect/cli/ValidationError";
import * as Path from "@effect/platform/Path";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as NodeTerminal from "@effect/platform-node/NodeTerminal";
import { VERSION } from "@hibana/cluster";
import { settingOf } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { exitWith } from "../exit.ts";
import { cluster, master, worker } from "./daemons.ts";
import { SETTING_FLAGS } from "./flags.ts";
import { kill, logs, status } from "./jobs.ts";
import { conf, optional } from "./settings.ts";

/** Only describes `run`, which has been dealt with before this module loads. */
const runUsage = {
  settings: Array.from(SETTING_FLAGS, ([flag, key]) =>
    optional(Options.text(flag), `Sets "${key}". ${settingOf(key)?.doc}`),
  ),
  conf,
  mode: optional(Options.choice("deploy-mode", ["client", "cluster"]), "Where the driver runs: here, or on a worker."),
  supervise: Options.boolean("supervise").pipe(
    Options.withDescription("Start a driver on a worker again if it fails."),
  ),
  script: Args.text({ name: "script" }),
  args: Args.text({ name: "args" }).pipe(
    Args.withDescription("For the script. Put -- before any named like the options."),
    Args.repeated,
  ),
};

const hibana = Command.make("hibana").pipe(
  Command.withDescription("Apache Spark's core for TypeScript."),
  Command.withSubcommands([
    Command.make("run", runUsage).pipe(Command.withDescription("Run a script.")),
    Command.make("submit", runUsage).pipe(Command.withDescription("The same as run.")),
    status,
    logs,
    kill,
    master,
    worker,
    cluster,
  ]),
);

export function runCommand(): Promise<never> {
  const argv = process.argv.length > 2 ? process.argv : [...process.argv, "--help"];
  const services = Layer.mergeAll(
    NodeFileSystem.layer,
    NodeTerminal.layer,
    Path.layer,
    CliConfig.layer({ showBuiltIns: false, showTypes: false }),
  );
  return Command.run(hibana, { name: "Hibana", version: VERSION })(argv).pipe(
    // The parser has said what was wrong.
    Effect.catchIf(ValidationError.isValidationError, () => Effect.succeed(2)),
    Effect.provide(services),
    exitWith,
  );
}
