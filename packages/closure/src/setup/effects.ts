import { existsSync, readFileSync, realpathSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { cached, orElse, runtime } from "@hibana/runtime";
import { loadParser } from "../transform/syntax.ts";

// What a module could do, read from its files. Code that has no way out of the process can safely run again.

const HARMLESS_MODULE = /^(node:)?(assert|buffer|crypto|events|os|path|querystring|stream|string_decoder|url|util)\b/;
const WAY_OUT =
  /(?<!function )(?<![\w$.])fetch\s*\(|\b(?:globalThis|global|self|window)\.fetch\b|[=|?:]\s*fetch\b|\b(?:WebSocket|XMLHttpRequest|EventSource|sendBeacon|createRequire)\b|\b(?:Bun|Deno)\.|\bprocess\.(?:std|exit|kill|send|chdir|getBuiltinModule|binding|dlopen)|\bconsole\.(?!warn|error)\w+\s*\(/g;
const LOADS = /\b(?:require\s*\(|import\s*\(|from|import)\s*(["'])([\w@.#][^"'\s]*)\1/g;

interface FileSummary {
  readonly hasWayOut: boolean;
  readonly loads: ReadonlyMap<string, string>;
}

export function mentionsWayOut(text: string): boolean {
  return text.search(WAY_OUT) >= 0;
}

const summaries = new Map<string, FileSummary>();

function summarize(path: string): FileSummary {
  if (!/\.[cm]?[jt]sx?$/.test(path)) return { hasWayOut: !path.endsWith(".json"), loads: new Map() };
  const source = readFileSync(path, "utf8");
  let comments: readonly { start: number; end: number }[] | undefined;
  const isCode = ({ index }: RegExpExecArray): boolean => {
    comments ??= loadParser().parseSync(path, source).comments;
    return !comments.some(({ start, end }) => start <= index && index < end);
  };
  let hasWayOut = source.matchAll(WAY_OUT).some(isCode);
  const loads = new Map<string, string>();
  for (const match of source.matchAll(LOADS).filter(isCode)) {
    const file = isBuiltin(match[2]) ? undefined : orElse(() => runtime.findFile(match[2], path));
    if (file && existsSync(file)) loads.set(match[2], file);
    else hasWayOut ||= !HARMLESS_MODULE.test(match[2]);
  }
  return { hasWayOut, loads };
}

/** The module's file and those that it loads, as far as `follows` allows. */
export function* filesOf(module: string, follows: (path: string) => boolean = () => true): Generator<string> {
  const files = new Set([fileURLToPath(module)]);
  for (const path of files) {
    yield path;
    for (const next of loadsOf(path).values()) if (follows(next)) files.add(next);
  }
}

/** The files that a file loads, by the names that it gives them. */
export function loadsOf(path: string): ReadonlyMap<string, string> {
  return cached(summaries, path, summarize).loads;
}

/** Whether neither the module nor anything that it loads can reach a file, the network or another process. */
export function isSealed(module: string): boolean {
  return filesOf(module).every((path) => !cached(summaries, path, summarize).hasWayOut);
}

function installed(name: string, from: string): string | undefined {
  const path = join(from, "node_modules", name);
  if (existsSync(path)) return pathToFileURL(realpathSync(path)).href;
  return dirname(from) === from ? undefined : installed(name, dirname(from));
}

const dependencies = new Map<string, ReadonlySet<string>>();

/** The package's own folder, and those of all that it depends on. */
export function packagesBehind(root: string): ReadonlySet<string> {
  return cached(dependencies, root, () => {
    const folders = new Set([root]);
    for (const folder of folders) {
      const path = fileURLToPath(folder);
      const manifest = orElse(() => JSON.parse(readFileSync(join(path, "package.json"), "utf8")));
      for (const name in { ...manifest?.dependencies, ...manifest?.peerDependencies }) {
        folders.add(installed(name, path) ?? root);
      }
    }
    return folders;
  });
}
