import * as CliConfig from "@effect/cli/CliConfig";
import * as CommandDescriptor from "@effect/cli/CommandDescriptor";
import * as HelpDoc from "@effect/cli/HelpDoc";
import type * as Span from "@effect/cli/HelpDoc/Span";
import * as Usage from "@effect/cli/Usage";
import { didYouMean } from "@hibana/core";
import * as HashMap from "effect/HashMap";
import { FlagError, unknownFlag } from "./flags.ts";

type Descriptor = CommandDescriptor.Command<unknown>;

interface Chosen {
  /** The words that name it. */
  readonly name: string;
  readonly command: Descriptor;
}

const HELP_WIDTH = 110;
const BOILERPLATE =
  /^(A user-defined piece of text|An integer|One of the following|A true or false value|This \w+ (is optional|may be repeated))/;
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
  cluster: ["cluster up", "cluster down"],
  "cluster up": ["cluster up", "cluster up --workers 2 --cores 4 --memory 8g"],
  "cluster down": ["cluster down"],
};

export function examplesOf(command: string): string {
  return ["Examples:", ...(EXAMPLES[command] ?? []).map((example) => `  hibana ${example}`)].join("\n");
}

function textOf(span: Span.Span): string {
  if (span._tag === "Sequence") return textOf(span.left) + textOf(span.right);
  return typeof span.value === "string" ? span.value : textOf(span.value);
}

function partsOf(doc: HelpDoc.HelpDoc): HelpDoc.HelpDoc[] {
  return doc._tag === "Sequence" ? [doc.left, doc.right].flatMap(partsOf) : [doc];
}

function sentencesOf(doc: HelpDoc.HelpDoc): string[] {
  const all = partsOf(doc).flatMap((part) => (part._tag === "Paragraph" ? textOf(part.value) : []));
  return all.filter((text) => !BOILERPLATE.test(text));
}

function termOf(term: Span.Span, meaning: HelpDoc.HelpDoc): string {
  const text = textOf(term).replaceAll(" | ", "|").replace(" text", " VALUE").replace(" integer", " N");
  const isOptional = /is optional|zero or more/.test(HelpDoc.toAnsiText(meaning));
  return text.startsWith("<") && isOptional ? `[${text}]` : text;
}

function wrapped(text: string, indent: number): string {
  return text.replace(new RegExp(`(.{1,${HELP_WIDTH - indent}})( |$)`, "g"), `$1\n${" ".repeat(indent)}`).trimEnd();
}

/** The parser's own help takes eight lines for a flag, and writes colour codes even into a pipe. */
export function helpOf({ name, command }: Chosen): string {
  const doc = CommandDescriptor.getHelp(command, CliConfig.make({ showBuiltIns: false }));
  const rows = partsOf(doc)
    .flatMap((part) => (part._tag === "DescriptionList" ? part.definitions : []))
    .map(([term, meaning]) => [termOf(term, meaning), sentencesOf(meaning).join(" ")]);
  const subcommands = Array.from(CommandDescriptor.getSubcommands(command)).filter(([word]) => !name.endsWith(word));
  const summaryOf = (command: Descriptor): string =>
    sentencesOf(CommandDescriptor.getHelp(command, CliConfig.defaultConfig))[0];
  const operands = rows.map(([term]) => term).filter((term) => !term.startsWith("-"));
  const usage =
    subcommands.length > 0 ? ["COMMAND"] : [...(rows.length > operands.length ? ["[FLAGS]"] : []), ...operands];
  const listed = [...subcommands.map(([word, command]) => [word, summaryOf(command)]), ...rows];
  const indent = 4 + Math.max(0, ...listed.map(([term]) => term.length));
  const lines = listed.map(([term, meaning]) => `  ${term}`.padEnd(indent) + wrapped(meaning, indent));
  return [["Usage: hibana", name, ...usage].join(" "), summaryOf(command), lines.join("\n"), examplesOf(name)]
    .filter(Boolean)
    .join("\n\n");
}

/** Finds the command that the words choose, and refuses a command or flag that does not exist, with the nearest. */
export function checkWords(commands: readonly Descriptor[], words: readonly string[]): Chosen | undefined {
  const path: string[] = [];
  let chosen: Descriptor | undefined;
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
    chosen = command;
  }
  const wrong = words.find((word) => /^-(?!h$)./.test(word) && !flags.includes(word.slice(2).split("=")[0]));
  if (wrong) throw unknownFlag(wrong, flags, path.join(" "));
  return chosen && { name: path.join(" "), command: chosen };
}
