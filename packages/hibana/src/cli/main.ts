#!/usr/bin/env bun
import { choose, FlagError, type Program, parse } from "./parse.ts";
import { runCommands } from "./run.ts";

async function programOf(argv: readonly string[]): Promise<Program> {
  const isRun = Object.hasOwn(runCommands, argv[0]);
  const root = isRun ? { commands: runCommands, examples: [] } : (await import("./commands.ts")).hibana;
  const { command, words, path } = choose(root, argv[0] === "help" ? [] : argv);
  const input = parse(command, words, path);
  if (typeof input === "object" && command.run) return command.run(input);
  const { log } = await import("effect/Console");
  if (input === "version") return log((await import("@hibana/cluster")).VERSION);
  return log((await import("./help.ts")).helpOf(command, path));
}

try {
  const program = await programOf(process.argv.slice(2));
  await (await import("../exit.ts")).exitWith(program);
} catch (error) {
  if (!(error instanceof FlagError)) throw error;
  process.stderr.write(`${error.message}\n`, () => process.exit(2));
}
