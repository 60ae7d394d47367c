import "../settings.ts";
import { Derived, type Setting, settingOf } from "@hibana/core";
import { type Command, isSwitch, type Operand } from "./parse.ts";

const HELP_WIDTH = 110;

function wrapped(text: string, indent: number): string {
  return text.replace(new RegExp(`(.{1,${HELP_WIDTH - indent}})( |$)`, "g"), `$1\n${" ".repeat(indent)}`).trimEnd();
}

function termOf({ name, ifMissing, isRest }: Operand): string {
  return ifMissing ? `<${name}>` : `[<${name}>${isRest ? "..." : ""}]`;
}

function rowOf([name, flag]: [string, Setting<unknown> | string]): string[] {
  const { doc, fallback, choices } = typeof flag === "string" ? (settingOf(flag) as Setting<unknown>) : flag;
  if (isSwitch(flag)) return [`--${name}`, doc];
  const sets = typeof flag === "string" ? `Sets "${flag}". ` : "";
  const usual = fallback instanceof Derived ? fallback.rule : fallback;
  return [`--${name} ${choices?.join("|") ?? "VALUE"}`, sets + doc + (usual ? ` The default is ${usual}.` : "")];
}

export function helpOf({ summary, commands, flags, operands = [], examples }: Command, path: string): string {
  const usage = [path, commands && "COMMAND [--help]", flags && "[FLAGS]", ...operands.map(termOf)];
  const rows = [
    ...Object.entries(commands ?? {}).map(([name, { summary = "" }]) => [name, summary]),
    ...operands.map((operand) => [termOf(operand), operand.doc]),
    ...(flags ? [...Object.entries(flags).map(rowOf), ["--conf KEY=VALUE...", "A setting."]] : []),
  ];
  const indent = 4 + Math.max(0, ...rows.map(([term]) => term.length));
  const list = rows.map(([term, meaning]) => `  ${term}`.padEnd(indent) + wrapped(meaning, indent)).join("\n");
  const shown = ["Examples:", ...examples.map((example) => `  ${path} ${example}`.trimEnd())].join("\n");
  return [`Usage: ${usage.filter(Boolean).join(" ")}`, summary, list, shown].filter(Boolean).join("\n\n");
}
