import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, extname } from "node:path";
import { pathToFileURL } from "node:url";
import { LIBC, type NativeSignatures, type Runtime } from "./runtime.ts";

const LOADERS: Record<string, Bun.Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx" };
const PRELOAD_FLAG = /^(--preload|--require|--import|-r)(=|$)/;

const require = createRequire(import.meta.url);
const ffi = (): typeof import("bun:ffi") => process.getBuiltinModule("bun:ffi") as typeof import("bun:ffi");
const jsc = (): typeof import("bun:jsc") => process.getBuiltinModule("bun:jsc") as typeof import("bun:jsc");

let sizeOf: ((value: object) => number) | undefined;
let bareArrayBytes: number | undefined;

/** An array's shallow size leaves out its items, and grows with any other property. That is checked before it is believed. */
function isBareArray(array: readonly unknown[]): boolean {
  sizeOf ??= jsc().estimateShallowMemoryUsageOf;
  bareArrayBytes ??= sizeOf(Object.assign([], { name: 0 })) > sizeOf(new Array(100).fill(0)) ? sizeOf([]) : -1;
  return sizeOf(array) === bareArrayBytes;
}

/** Its arguments look just like those of `bun FILE`, but only the test runner accepts a hook. */
function isTestRunner(): boolean {
  try {
    (require("bun:test") as typeof import("bun:test")).afterAll(() => {});
    return true;
  } catch (error) {
    return !String(error).includes("outside of the test runner");
  }
}

export const bun: Runtime = {
  description: `Bun ${process.versions.bun}`,

  // Bun takes one `--` after the script for itself.
  scriptArguments: (script, args) => [script, "--", ...args],
  ownArguments: () => [...process.execArgv, ...process.argv.slice(1)],
  withPreload: (args, preload) => ["--preload", preload, ...args],
  preloadAdvice: () =>
    'Run with `hibana run FILE` or `bun --preload hibana/preload FILE`; for `bun test`, put `preload = ["hibana/preload"]` under `[test]` in bunfig.toml.',
  replaceProcess(argv) {
    if (process.platform !== "win32") process.execve?.(process.execPath, argv, process.env);
  },
  obstacleToRestart(hasEffects) {
    if (Bun.main.startsWith("/$bunfs/")) return "this is a compiled executable";
    if (isTestRunner()) return "this is `bun test`";
    const config = existsSync("bunfig.toml") ? Bun.TOML.parse(readFileSync("bunfig.toml", "utf8")) : {};
    if ("preload" in config || process.execArgv.some((flag) => PRELOAD_FLAG.test(flag)))
      return "a preload script had run";
    const ran = Object.keys(require.cache).find((path) => path !== Bun.main && hasEffects(path));
    return ran && `${basename(ran)} had already run`;
  },

  transformModules({ paths, ofSource }) {
    const isWatching = process.execArgv.some((flag) => flag === "--watch" || flag === "--hot");
    // Bun's paths keep their query, and `?raw` asks for the file's text.
    const filter = new RegExp(paths.source.replace(/\$$/, "(?:\\?(?!raw$).*)?$"));
    const load: Bun.OnLoadCallback = (args) => {
      const path = args.path.replace(/(?<=[jt]sx?)\?.*/, "");
      // Bun watches only the files that it has read itself.
      if (isWatching) void import(`${path}?raw`);
      return { contents: ofSource(path, readFileSync(path, "utf8"), "?raw"), loader: LOADERS[extname(path)] ?? "jsx" };
    };
    Bun.plugin({ name: "hibana", setup: (build) => void build.onLoad({ filter }, load) });
  },
  // Bun runs no ES module before Hibana's autoloader, and lists their imports without our parser.
  importsOfWaiting(path) {
    if (path in require.cache) return undefined;
    const { imports } = new Bun.Transpiler({
      loader: /\.[cm]?ts$/.test(path) ? "ts" : "tsx",
      trimUnusedImports: !/\.[cm]?js$/.test(path),
    }).scan(readFileSync(path, "utf8").replace(/^#!.*/, ""));
    return imports.filter(({ kind }) => kind === "import-statement").map(({ path }) => path);
  },
  findFile: (specifier, importer) => Bun.resolveSync(specifier, dirname(importer)),
  resolveFromCwd: (specifier) => pathToFileURL(Bun.resolveSync(specifier, process.cwd())).href,
  // Bun would apply the source map of the file that it loaded under this path.
  scriptName: (path) => (Bun.isMainThread ? pathToFileURL(path).href : path),
  honoursEsModuleMark: true,

  quicklyListedItems: 16,
  isBareArray,
  canStopBusyThreads: true,
  relaysThreadOutput: true,
  consoleBypassesStreams: false,
  monitorsRejections: false,
  watchExit(listener) {
    const hear = (code: number): void => listener(Number(process.exitCode ?? code));
    process.on("exit", hear);
    return () => void process.off("exit", hear);
  },
  setTimeZone: (name) => void jsc().setTimeZone(name),

  collectGarbage: () => void Bun.gc(true),
  manualCollector: jsc,
  libc: {
    open<Functions>(signatures: NativeSignatures) {
      const symbols = Object.entries(signatures).map(([name, { parameters: args, result: returns }]) => [
        name,
        { args, returns },
      ]);
      return ffi().dlopen(LIBC, Object.fromEntries(symbols)).symbols as Functions;
    },
    addressOf: (view) => ffi().ptr(view),
    viewMemory: (address, offset, length) => ffi().toArrayBuffer(address as import("bun:ffi").Pointer, offset, length),
  },
};
