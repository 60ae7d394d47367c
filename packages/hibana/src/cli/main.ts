#!/usr/bin/env bun
import { FlagError } from "./flags.ts";
import { run } from "./run.ts";

const [command, ...words] = process.argv.slice(2);
try {
  const wantsHelp = words[0] === "--help" || words[0] === "-h";
  if ((command === "run" || command === "submit") && !wantsHelp) await run(words);
  else if (command === "pod") await (await import("../cluster/pod.ts")).pod();
  else await (await import("./commands.ts")).runCommand();
} catch (error) {
  if (!(error instanceof FlagError)) throw error;
  console.error(error.message);
  process.exit(2);
}
