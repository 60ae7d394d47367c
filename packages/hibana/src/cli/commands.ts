import { cluster, master, pod, worker } from "./daemons.ts";
import { history } from "./history.ts";
import { kill, logs, status } from "./jobs.ts";
import type { Command } from "./parse.ts";
import { runCommands } from "./run.ts";
import { shell } from "./shell.ts";

export const hibana: Command = {
  commands: { ...runCommands, shell, history, status, logs, kill, master, worker, cluster, pod },
  examples: ["run job.ts", "shell", "history", "cluster up --workers 2"],
};
