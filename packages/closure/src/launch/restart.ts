import { fileURLToPath } from "node:url";
import { runtime } from "@hibana/runtime";

const PRELOAD = fileURLToPath(new URL("../preload.ts", import.meta.url));

/** Replaces this process, so that its id, standard streams, signals and exit code stay the user's. */
export function restartWithPreload(plainArgs: readonly string[] = runtime.ownArguments()): never {
  const args = runtime.withPreload(plainArgs, PRELOAD);
  runtime.replaceProcess([process.execPath, ...args]);
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  process.exit(spawnSync(process.execPath, args, { stdio: "inherit" }).status ?? 1);
}
