import { dirname, join, relative, resolve } from "node:path";

export const ROOT = resolve(import.meta.dir, "../..");
export const PACKAGES = join(ROOT, "packages");
export const DIST = join(ROOT, "dist");

export function filesIn(folder: string, pattern: string): string[] {
  return [...new Bun.Glob(pattern).scanSync(folder)].sort();
}

/** Where "@hibana/task" or "@hibana/io/thread" is, from packages/ or dist/, without an extension. */
export function ownModulePath(specifier: string): string {
  const [, name, ...file] = specifier.split("/");
  return `${name}/src/${file.join("/") || "index"}`;
}

export function specifierBetween(file: string, target: string): string {
  return `./${relative(dirname(file), target)}`.replace(/^\.\/(?=\.\.)/, "");
}
