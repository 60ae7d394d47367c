import * as Args from "@effect/cli/Args";
import * as CliConfig from "@effect/cli/CliConfig";
import * as Command from "@effect/cli/Command";
import * as Options from "@effect/cli/Options";
import * as ValidationError from "@effect/cli/ValidationError";
import * as Path from "@effect/platform/Path";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as NodeTerminal from "@effect/platform-node/NodeTerminal";
import { VERSION } from "@hibana/cluster";
import { type HibanaError, settingOf } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { exitWith } from "../exit.ts";
import { cluster, master, worker } from "./daemons.ts";
import { SETTING_FLAGS } from "./flags.ts";
import { checkWords, examplesOf, helpOf } from "./help.ts";
import { history } from "./history.ts";
import { kill, logs, status } from "./jobs.ts";
import { conf, optional } from "./settings.ts";
import { shell } from "./shell.ts";

type Subcommand = Command.Command<string, never, HibanaError, object>;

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
  script: Args.text({ name: "script" }).pipe(Args.withDescription("A TypeScript or JavaScript file.")),
  args: Args.text({ name: "args" }).pipe(
    Args.withDescription("For the script. Put -- before any named like the options."),
    Args.repeated,
  ),
};

const commands = [
  [Command.make("run", runUsage), "Run a script."],
  [Command.make("submit", runUsage), "The same as run."],
  [shell, "Try things out at a prompt, with `sc` ready."],
  [history, "Serve the web UI for past runs."],
  [status, "Show the cluster, or one driver or application."],
  [logs, "Print a driver's output, or that of an application's executors."],
  [kill, "Kill a driver or an application."],
  [master, "Run a master. If another leads, this one stands by."],
  [worker, "Run a worker. SIGTERM drains it, and a second one ends it at once."],
  [cluster, "Start (up) or stop (down) a cluster on this machine."],
] as unknown as ReadonlyArray<readonly [Subcommand, string]>;

const [first, ...others] = commands.map(([command, description]) => Command.withDescription(command, description));
const hibana = Command.withSubcommands(Command.make("hibana"), [first, ...others]);

/** The parser's own overview puts every option of a command on one line. */
function overview(): string {
  const rows = commands.map(
    ([command, description]) => `  ${[...Command.getNames(command)][0].padEnd(9)}${description}`,
  );
  return ["Usage: hibana COMMAND [--help]", "", ...rows, "", examplesOf("")].join("\n");
}

export function runCommand(): Promise<never> {
  if ([undefined, "--help", "-h", "help"].includes(process.argv[2]))
    return exitWith(Effect.sync(() => console.log(overview())));
  const words = process.argv.slice(2);
  const command = checkWords(
    [first, ...others].map(({ descriptor }) => descriptor),
    words,
  );
  if (command && (words.includes("--help") || words.includes("-h")))
    return exitWith(Effect.sync(() => console.log(helpOf(command))));
  const services = Layer.mergeAll(
    NodeFileSystem.layer,
    NodeTerminal.layer,
    Path.layer,
    CliConfig.layer({ showBuiltIns: false, showTypes: false }),
  );
  return Command.run(hibana, { name: "Hibana", version: VERSION })(process.argv).pipe(
    // The parser has said what was wrong.
    Effect.catchIf(ValidationError.isValidationError, () => Effect.succeed(2)),
    Effect.provide(services),
    exitWith,
  );
}
