import { realpathSync, statSync } from "node:fs";
import { restartWithPreload } from "@hibana/closure/launch/restart";
import { flag, oneOf } from "@hibana/core/config/setting";
import { COMMAND_LINE_VARIABLE } from "@hibana/core/config/variables";
import { runtime } from "@hibana/runtime";
import { command, FlagError } from "./parse.ts";

export const EXAMPLE_CLUSTER = "--master standalone://10.0.0.5:4222";

/** Becomes the script, or hands it to a cluster. */
const run = command({
  summary: "Run a script.",
  examples: ["job.ts input.csv", "--conf ui.enabled=true job.ts", `${EXAMPLE_CLUSTER} --executor-memory 4g job.ts`],
  operands: [
    {
      name: "script",
      doc: "A TypeScript or JavaScript file.",
      ifMissing: "Name the script to run, as in `hibana run job.ts`.",
    },
    { name: "args", doc: "For the script. Put -- before any named like the options.", isRest: true },
  ],
  flags: {
    master: "master",
    name: "app.name",
    queue: "yarn.queue",
    "num-executors": "executor.instances",
    "executor-cores": "executor.cores",
    "executor-memory": "executor.memory",
    "total-executor-cores": "cores.max",
    "driver-cores": "driver.cores",
    "driver-memory": "driver.memory",
    "deploy-mode": oneOf(["client", "cluster"], "client", "Where the driver runs: here, or on a worker."),
    supervise: flag(false, "Start a driver on a worker again if it fails."),
  },
  async run({ flags: { "deploy-mode": mode, supervise }, conf, operands: [path, ...args] }) {
    if (supervise && mode === "client") throw new FlagError("--supervise needs --deploy-mode cluster.");
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new FlagError(`There is no script at ${path}.`);
    const script = realpathSync(path);
    const inherited = JSON.parse(process.env[COMMAND_LINE_VARIABLE] ?? "{}");
    process.env[COMMAND_LINE_VARIABLE] = JSON.stringify({ ...inherited, ...conf });
    if (mode === "cluster") return (await import("./submit.ts")).submit(script, args, supervise);
    return restartWithPreload(runtime.scriptArguments(script, args));
  },
});

export const runCommands = {
  run,
  submit: {
    ...run,
    summary: "The same as run.",
    examples: [`${EXAMPLE_CLUSTER} --deploy-mode cluster --supervise job.ts`],
  },
};
