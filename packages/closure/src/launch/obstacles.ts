import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { isMainThread } from "node:worker_threads";
import { orElse, runtime } from "@hibana/runtime";
import { ownModuleName, USER_SCRIPT } from "../locations.ts";
import { isUnderVitest } from "../modules.ts";

const require = createRequire(import.meta.url);

const NOT_STATIC = "hibana is not among the first static imports of the entry file";

/** One step of loading a file: it loads a module, or it runs code that would be noticed if it ran twice. */
export type LoadingStep = { readonly loads: string } | "effect";

function stepsOf(path: string): readonly LoadingStep[] {
  const { loadingSteps } = require("./steps.ts") as typeof import("./steps.ts");
  return loadingSteps(path, readFileSync(path, "utf8"));
}

/** Follows the program's loading up to the import of Hibana. Gives "hibana", or the first file that did something. */
function firstEvent(path: string, seen: Set<string>): string | undefined {
  if (ownModuleName(pathToFileURL(path).href) === "@hibana/hibana" || /closure.src.autoload\.\w+$/.test(path))
    return "hibana";
  if (seen.has(path) || !USER_SCRIPT.test(path)) return undefined;
  seen.add(path);
  for (const step of runtime.importsOfWaiting?.(path)?.map((loads): LoadingStep => ({ loads })) ?? stepsOf(path)) {
    if (step === "effect") return path;
    // The runtime itself reports what cannot be found.
    const target = isBuiltin(step.loads) ? undefined : orElse(() => runtime.findFile(step.loads, path));
    const event = target && existsSync(target) && firstEvent(realpathSync(target), seen);
    if (event) return event;
  }
  return undefined;
}

/** Why restarting the process now could repeat something that it has done, or nothing if it could not. */
export function obstacleToRestart(): string | undefined {
  if (isUnderVitest()) return "this is Vitest";
  if (!isMainThread) return "this is a worker thread";
  const obstacle = runtime.obstacleToRestart((path) => USER_SCRIPT.test(path) && stepsOf(path).includes("effect"));
  if (obstacle) return obstacle;
  const entry = process.argv[1];
  if (!entry || !existsSync(entry)) return "the program is not a file";
  const event = firstEvent(realpathSync(entry), new Set());
  if (event === "hibana") return undefined;
  return event === undefined || event === realpathSync(entry) ? NOT_STATIC : `${basename(event)} had already run`;
}
