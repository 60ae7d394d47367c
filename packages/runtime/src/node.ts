import { realpathSync, statSync } from "node:fs";
import Module, { createRequire, type LoadFnOutput, type LoadHookSync, type ResolveHookSync } from "node:module";
import { dirname, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { orElse } from "./or-else.ts";
import type { Lowering, Runtime, SourceTransform } from "./runtime.ts";
import { collectGarbage, heapUse } from "./v8.ts";

const PRELOAD_FLAG = /^(--require|--import|--(experimental-)?loader|-r)(=|$)/;

function flags(): string[] {
  return [...process.execArgv, ...(process.env.NODE_OPTIONS?.split(" ") ?? [])];
}

function pathOf(url: string | undefined): string {
  return url?.startsWith("file:") ? fileURLToPath(url) : "";
}

function textOf({ source }: LoadFnOutput): string {
  return typeof source === "string" ? source : new TextDecoder().decode(source as Uint8Array);
}

function transformModules({ paths, ofSource }: SourceTransform): void {
  const load: LoadHookSync = (url, context, nextLoad) => {
    const loaded = nextLoad(url, context);
    if (!paths.test(pathOf(url)) || context.importAttributes?.type || loaded.source == null) return loaded;
    return { ...loaded, source: ofSource(pathOf(url), textOf(loaded)) };
  };
  Module.registerHooks({ load });
}

/** TypeScript's compiler lets "./util" and "./util.js" stand for util.ts. */
function meantFile(specifier: string, importer: string): string | undefined {
  const path = resolve(dirname(importer), specifier);
  const spellings = [path.replace(/js$/, "ts"), ...[".ts", ".js", "/index.ts", "/index.js"].map((end) => path + end)];
  return spellings.find((each) => orElse(() => statSync(each).isFile()));
}

function lowerModules({ paths, lower }: Lowering): void {
  const resolveHook: ResolveHookSync = (specifier, context, nextResolve) => {
    try {
      const found = nextResolve(specifier, context);
      const isJson = pathOf(found.url).endsWith(".json") && paths.test(pathOf(context.parentURL));
      return isJson ? { ...found, importAttributes: { type: "json" } } : found;
    } catch (error) {
      const importer = pathOf(context.parentURL);
      const file = /^\.\.?(\/|$)/.test(specifier) && paths.test(importer) && meantFile(specifier, importer);
      if (!file) throw error;
      return { url: pathToFileURL(realpathSync(file)).href, shortCircuit: true };
    }
  };
  const load: LoadHookSync = (url, context, nextLoad) => {
    const loaded = nextLoad(url, context);
    const path = pathOf(url);
    if (!paths.test(path) || !loaded.format?.endsWith("typescript") || loaded.source == null) return loaded;
    const { source, hasModuleSyntax } = lower(path, textOf(loaded));
    // TypeScript is written with `import` whatever package.json says of the JavaScript that it would be compiled to.
    return { ...loaded, source, format: hasModuleSyntax ? "module-typescript" : loaded.format };
  };
  Module.registerHooks({ resolve: resolveHook, load });
}

/** What `import` would load in that file. Only a hook can have a name resolved from a file other than its own. */
function resolveFrom(specifier: string, importer: string): string {
  const parentURL = pathToFileURL(importer).href;
  const hooks = Module.registerHooks({ resolve: (name, context, next) => next(name, { ...context, parentURL }) });
  try {
    return import.meta.resolve(specifier);
  } finally {
    hooks.deregister();
  }
}

export const node: Runtime = {
  description: `Node.js ${process.versions.node}`,

  scriptArguments: (script, args) => [script, ...args],
  ownArguments: () => [...process.execArgv, ...process.argv.slice(1)],
  withPreload: (args, preload) => ["--import", pathToFileURL(preload).href, ...args],
  preloadAdvice: () => "Run with `hibana run FILE`, or pass `--import hibana/preload` to `node`.",
  replaceProcess(argv) {
    if (process.platform !== "win32") process.execve?.(process.execPath, argv, process.env);
  },
  obstacleToRestart() {
    // A restart would close the channel.
    if (process.send) return "a parent process is listening to this one";
    if (process.execArgv.includes("--test")) return "`node --test` runs every file in this process";
    return flags().some((flag) => PRELOAD_FLAG.test(flag)) ? "a preload script had run" : undefined;
  },

  transformModules,
  lowerModules,
  whyUntransformed() {
    const [, loader] = /\b(tsx|ts-node)\b/.exec(flags().join(" ")) ?? [];
    return loader && `${loader} compiles your files out of Hibana's sight. Run with \`hibana run FILE\` in its place.`;
  },
  findFile: (specifier, importer) =>
    orElse(() => createRequire(importer).resolve(specifier)) ?? fileURLToPath(resolveFrom(specifier, importer)),
  resolveFromCwd: (specifier) => resolveFrom(specifier, resolve("shell.ts")),
  scriptName: (path) => path,
  honoursEsModuleMark: false,

  quicklyListedItems: 256,
  // A thread would otherwise run the preload scripts again, and could not set its time zone.
  threadOptions: () => ({ execArgv: [], env: process.getBuiltinModule("node:worker_threads").SHARE_ENV }),
  canStopBusyThreads: true,
  relaysThreadOutput: true,
  consoleBypassesStreams: false,
  monitorsRejections: true,
  watchExit(listener) {
    const hear = (code: number): void => listener(Number(process.exitCode ?? code));
    process.on("exit", hear);
    return () => void process.off("exit", hear);
  },
  setTimeZone(name) {
    process.env.TZ = name;
  },

  collectGarbage,
  heapUse,
};
