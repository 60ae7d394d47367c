import { existsSync } from "node:fs";
import { join } from "node:path";
import { installFromCondaForge } from "./servers.ts";

const ROOT = join(import.meta.dirname, "../..");

/** The release that `scripts/node.ts` installs. It stays off the PATH, where `npm` keeps the machine's own. */
export const NODE_VERSION = "24.16.0";
export const NODE = join(ROOT, `.cache/node-${NODE_VERSION}/bin/node`);
export const HAS_NODE = existsSync(NODE);
export const DENO = join(ROOT, "node_modules/.bin/deno");

/** Gives the path of its executable. */
export function installNode(version = NODE_VERSION): string {
  return join(installFromCondaForge(`node-${version}`, "node", `nodejs=${version}`), "node");
}

/**
 * Node.js would otherwise strip the types from the sources in every process and thread. Bun must not inherit it: it
 * would start more slowly, and run a program's CommonJS files before Hibana's autoloader.
 */
const COMPILE_CACHE = `NODE_COMPILE_CACHE=${join(ROOT, ".cache/node-compiled")}`;

/** The command that runs a script on each. Node.js is left out where it could not be installed. */
export const RUNTIMES: Record<string, string[]> = {
  Bun: [process.execPath],
  Deno: [DENO, "run", "-A"],
  ...(HAS_NODE && { "Node.js": ["/usr/bin/env", COMPILE_CACHE, NODE] }),
};

/** Those that the tests themselves do not run on. */
export const OTHER_RUNTIMES = Object.entries(RUNTIMES).slice(1);

export function preloadFlag(runtime: string): string {
  return runtime === "Node.js" ? "--import" : "--preload";
}
