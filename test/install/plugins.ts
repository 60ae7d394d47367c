import { cpSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./package.ts";

export const JOB_OUTPUT = "count and sum: 1000 499500\n0: 166833\n1: 166167\n2: 166500\n";
export const ON_EXECUTORS = ["memoryStore", "shuffleManager", "sources"];

/** Copies the examples into a project, with a hibana.config.ts that spies on theirs. */
export function addExamples(dir) {
  cpSync(join(ROOT, "examples/plugins"), dir, { recursive: true });
  for (const name of ["spies.ts", "spies-thread.ts"]) cpSync(join(import.meta.dir, name), join(dir, name));
  renameSync(join(dir, "hibana.config.ts"), join(dir, "examples.config.ts"));
  writeFileSync(
    join(dir, "hibana.config.ts"),
    `import { spiedOn } from "./spies.ts";
    export default { plugins: spiedOn(process.env.LAKE_ROOT + "/used.log") };`,
  );
}

/** The plugins that a run used, and how many processes did, by what it left in its lake. */
export function usedIn(lake) {
  const notes = readFileSync(join(lake, "used.log"), "utf8").trim().split("\n");
  const [plugins, pids] = [0, 1].map((column) => new Set(notes.map((line) => line.split(" ")[column])));
  if (readdirSync(join(lake, "sums")).includes("_SUCCESS")) plugins.add("fileSystem");
  return { plugins: [...plugins].sort(), pids: [...pids].map(Number) };
}
