import { existsSync } from "node:fs";
import { NODE, NODE_VERSION } from "../test/support/runtimes.ts";
import { installFromCondaForge } from "../test/support/servers.ts";

// Installs the Node.js that tests and benchmarks use into the project's cache.

if (existsSync(NODE) || Bun.which("micromamba")) {
  installFromCondaForge(`node-${NODE_VERSION}`, "node", `nodejs=${NODE_VERSION}`);
} else {
  console.error(`The tests on Node.js are left out: micromamba, which installs ${NODE_VERSION}, is not on the PATH.`);
}
