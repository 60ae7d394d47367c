import { realpathSync, statSync } from "node:fs";
import { restartWithPreload } from "@hibana/closure/launch/restart";
import { runtime } from "@hibana/runtime";
import { COMMAND_LINE_VARIABLE, FlagError, parseRun } from "./flags.ts";

/** Becomes the script, or hands it to a cluster. */
export async function run(argv: readonly string[]): Promise<never> {
  const request = parseRun(argv);
  if (!statSync(request.script, { throwIfNoEntry: false })?.isFile())
    throw new FlagError(`There is no script at ${request.script}.`);
  const script = realpathSync(request.script);
  const inherited = JSON.parse(process.env[COMMAND_LINE_VARIABLE] ?? "{}");
  process.env[COMMAND_LINE_VARIABLE] = JSON.stringify({ ...inherited, ...request.conf });
  if (!request.onCluster) return restartWithPreload(runtime.scriptArguments(script, request.args));
  const [{ submit }, { exitWith }] = await Promise.all([import("./submit.ts"), import("../exit.ts")]);
  return exitWith(submit({ ...request, script }));
}
