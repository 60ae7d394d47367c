import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { cached, orElse } from "@hibana/runtime";

const unsaved = new Map<string, string>();

/** For code that has no file, such as what is typed into the shell. */
export function rememberSource(path: string, text: string): void {
  unsaved.set(path, text);
}

function linesOf(path: string): string[] {
  return (unsaved.get(path) ?? orElse(() => readFileSync(path, "utf8"), "")).split("\n");
}

/** Makes a function that gives the code at a `file:line`, if it can be read. Each file is read once. */
export function sourceReader(): (callSite: string) => string {
  const files = new Map<string, string[]>();
  return (callSite) => {
    const [, file, line] = /^(.*):(\d+)$/.exec(callSite) ?? [];
    if (file === undefined) return "";
    return cached(files, resolve(file), linesOf)[Number(line) - 1]?.trim() ?? "";
  };
}
