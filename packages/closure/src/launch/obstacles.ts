import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { basename, dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { isMainThread } from "node:worker_threads";
import { isBun, ownModuleName, USER_SCRIPT } from "../locations.ts";

import { deno, denoArguments } from "./restart.ts";

const require = createRequire(import.meta.url);

const DENO_PERMISSIONS = ["read", "write", "net", "env", "sys", "run", "ffi"];
const PRELOAD_FLAG = /^(--preload|--require|--import|-r)(=|$)/;

const NOT_STATIC = "hibana is not among the first static imports of the entry file";

/** One step of loading a file: it loads a module, or it runs code that would be noticed if it ran twice. */
export type Step = { readonly loads: string } | "effect";

function stepsOf(path: string): readonly Step[] {
  const { loadingSteps } = require("./steps.ts") as typeof import("./steps.ts");
  return loadingSteps(path, readFileSync(path, "utf8"));
}

/** Bun runs no ES module before this one, so only its imports matter, and Bun lists those without our parser. */
function stepsOnBun(path: string): readonly Step[] {
  if (path in require.cache) return stepsOf(path);
  const source = readFileSync(path, "utf8").replace(/^#!.*/, "");
  const { imports } = new Bun.Transpiler({
    loader: /\.[cm]?ts$/.test(path) ? "ts" : "tsx",
    trimUnusedImports: !/\.[cm]?js$/.test(path),
  }).scan(source);
  return imports.filter(({ kind }) => kind === "import-statement").map(({ path: loads }) => ({ loads }));
}

function resolveFrom(path: string, specifier: string): string | undefined {
  if (isBuiltin(specifier)) return undefined;
  const resolvers = isBun
    ? [() => Bun.resolveSync(specifier, dirname(path))]
    : [() => createRequire(path).resolve(specifier), () => fileURLToPath(import.meta.resolve(specifier))];
  for (const resolve of resolvers) {
    try {
      return resolve();
    } catch {
      // Deno's import map is the second place to look. The runtime itself reports what neither finds.
    }
  }
  return undefined;
}

/** Follows the program's loading up to the import of Hibana. Gives "hibana", or the first file that did something. */
function firstEvent(path: string, seen: Set<string>): string | undefined {
  if (ownModuleName(pathToFileURL(path).href) === "@hibana/hibana" || /closure.src.autoload\.\w+$/.test(path))
    return "hibana";
  if (seen.has(path) || !USER_SCRIPT.test(path)) return undefined;
  seen.add(path);
  for (const step of isBun ? stepsOnBun(path) : stepsOf(path)) {
    if (step === "effect") return path;
    const target = resolveFrom(path, step.loads);
    const event = target && existsSync(target) && firstEvent(realpathSync(target), seen);
    if (event) return event;
  }
  return undefined;
}

/** Its arguments look just like those of `bun FILE`, but only the test runner accepts a hook. */
function isBunTest(): boolean {
  try {
    (require("bun:test") as typeof import("bun:test")).afterAll(() => {});
    return true;
  } catch (error) {
    return !String(error).includes("outside of the test runner");
  }
}

function launchObstacleOnBun(): string | undefined {
  if (isBunTest()) return "this is `bun test`";
  const config = existsSync("bunfig.toml") ? Bun.TOML.parse(readFileSync("bunfig.toml", "utf8")) : {};
  if ("preload" in config || process.execArgv.some((flag) => PRELOAD_FLAG.test(flag)))
    return "a preload script had run";
  const ran = Object.keys(require.cache).find(
    (path) => path !== Bun.main && USER_SCRIPT.test(path) && stepsOf(path).includes("effect"),
  );
  return ran && `${basename(ran)} had already run`;
}

function launchObstacleOnDeno(): string | undefined {
  const permissions = DENO_PERMISSIONS.map((name) => deno().permissions.querySync({ name }));
  if (permissions.some(({ state, partial }) => state !== "granted" || partial)) return "Deno was started without -A";
  const args = denoArguments();
  const own = args.slice(0, args.length - process.argv.slice(2).length);
  const command = own.find((arg) => /^(test|bench|serve|eval|repl|jupyter)$/.test(arg));
  if (command) return `this is \`deno ${command}\``;
  if (own.some((flag) => PRELOAD_FLAG.test(flag) && flag !== "-r")) return "a preload script had run";
  return undefined;
}

/** Why restarting the process now could repeat something that it has done, or nothing if it could not. */
export function obstacleToRestart(): string | undefined {
  if (!isMainThread) return "this is a worker thread";
  const obstacle = isBun ? launchObstacleOnBun() : launchObstacleOnDeno();
  if (obstacle) return obstacle;
  const entry = process.argv[1];
  if (!entry || !existsSync(entry)) return "the program is not a file";
  const event = firstEvent(realpathSync(entry), new Set());
  if (event === "hibana") return undefined;
  return event === undefined || event === realpathSync(entry) ? NOT_STATIC : `${basename(event)} had already run`;
}
