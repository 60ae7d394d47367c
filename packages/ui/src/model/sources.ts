import { readFileSync } from "node:fs";
import { resolve } from "node:path";

const unsaved = new Map<string, string>();

/** For code that has no file, such as what is typed into the shell. */
export function rememberSource(path: string, text: string): void {
  unsaved.set(path, text);
}

function linesOf(path: string): string[] {
  try {
    return (unsaved.get(path) ?? readFileSync(path, "utf8")).split("\n");
  } catch {
    return [];
  }
}

/** Makes a function that gives the code at a `file:line`, if it can be read. Each file is read once. */
export function sourceReader(): (callSite: string) => string {
  const files = new Map<string, string[]>();
  return (callSite) => {
    const [, file, line] = /^(.*):(\d+)$/.exec(callSite) ?? [];
    if (file === undefined) return "";
    if (!files.has(file)) files.set(file, linesOf(resolve(file)));
    return files.get(file)?.[Number(line) - 1]?.trim() ?? "";
  };
}
