import * as CommandDescriptor from "@effect/cli/CommandDescriptor";
import * as HelpDoc from "@effect/cli/HelpDoc";
import * as Usage from "@effect/cli/Usage";
import { didYouMean } from "@hibana/core";
import * as HashMap from "effect/HashMap";
import { FlagError, unknownFlag } from "./flags.ts";

type Descriptor = CommandDescriptor.Command<unknown>;

const BUILT_IN_FLAGS = ["help", "version"];
const CLUSTER = "--master standalone://10.0.0.5:4222";

/** By the words that name the command. */
const EXAMPLES: Readonly<Record<string, readonly string[]>> = {
  "": ["run job.ts", "shell", "history", "cluster up --workers 2"],
  run: ["run job.ts input.csv", "run --conf ui.enabled=true job.ts", `run ${CLUSTER} --executor-memory 4g job.ts`],
  submit: [`submit ${CLUSTER} --deploy-mode cluster --supervise job.ts`],
  shell: ["shell", `shell ${CLUSTER}`, "shell < steps.ts"],
  history: ["history", "history --dir /shared/runs --port 9000"],
  status: ["status", `status ${CLUSTER} --json`],
  logs: ["logs driver-20270102093000-1f2e3d4c"],
  kill: ["kill driver-20270102093000-1f2e3d4c"],
  master: [`master ${CLUSTER} --conf cluster.secretFile=secret.txt`],
  worker: [`worker ${CLUSTER} --cores 8 --memory 16g --conf cluster.secretFile=secret.txt`],
  cluster: ["cluster up --workers 2", "cluster down"],
  "cluster up": ["cluster up", "cluster up --workers 2 --cores 4 --memory 8g"],
  "cluster down": ["cluster down"],
};

export function examplesOf(command: string): string {
  return ["Examples:", ...(EXAMPLES[command] ?? []).map((example) => `  hibana ${example}`)].join("\n");
}

/** Names the command that the words choose, and refuses a command or flag that does not exist, with the nearest. */
export function checkWords(commands: readonly Descriptor[], words: readonly string[]): string {
  const path: string[] = [];
  let flags = BUILT_IN_FLAGS;
  let choices = new Map(commands.map((command) => [[...CommandDescriptor.getNames(command)][0], command]));
  for (const word of words) {
    // A command with no subcommands lists itself.
    if (word.startsWith("-") || choices.has(path.at(-1) ?? "")) break;
    const command = choices.get(word);
    if (!command) {
      throw new FlagError(`Unknown command "${word}".${didYouMean(word, choices.keys()) || " See `hibana --help`."}`);
    }
    const usage = HelpDoc.toAnsiText(Usage.getHelp(CommandDescriptor.getUsage(command)));
    flags = [...Array.from(usage.matchAll(/--([\w-]+)/g), ([, name]) => name), ...BUILT_IN_FLAGS];
    choices = new Map(HashMap.entries(CommandDescriptor.getSubcommands(command)));
    path.push(word);
  }
  const wrong = words.find((word) => /^-(?!h$)./.test(word) && !flags.includes(word.slice(2).split("=")[0]));
  if (wrong) throw unknownFlag(wrong, flags, path.join(" "));
  return path.join(" ");
}
