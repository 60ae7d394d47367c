import { existsSync } from "node:fs";
import { installNode, NODE, NODE_VERSION } from "../test/support/runtimes.ts";

// Installs the Node.js that the tests use into the project's cache.

if (Bun.which("micromamba")) installNode();
else if (!existsSync(NODE))
  console.error(`The tests on Node.js are left out: micromamba, which installs ${NODE_VERSION}, is not on the PATH.`);
