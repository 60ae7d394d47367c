import { homedir } from "node:os";
import { join } from "node:path";

/** Everything that Hibana keeps between runs is under `~/.hibana`, or `HIBANA_HOME`. */
export function homeFolder(name: "cluster" | "work" | "history" | "shell"): string {
  return join(process.env.HIBANA_HOME || join(homedir(), ".hibana"), name);
}
