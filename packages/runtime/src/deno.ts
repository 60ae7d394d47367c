import { readFileSync } from "node:fs";
import Module, { createRequire, type LoadHookSync, type ModuleHooks } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { orElse } from "./or-else.ts";
import { LIBC, type Libc, type NativeSignatures, type Runtime, type SourceTransform } from "./runtime.ts";
import { collectGarbage, heapUse } from "./v8.ts";

declare const Deno: {
  readonly exitCode: number;
  readonly env: { set(name: string, value: string): void };
  readonly permissions: { querySync(descriptor: { name: string }): { state: string; partial: boolean } };
  readonly UnsafePointer: { of(bytes: Uint8Array): unknown; value(pointer: unknown): bigint };
  dlopen<Functions>(path: string, signatures: object): { symbols: Functions };
};

const PERMISSIONS = ["read", "write", "net", "env", "sys", "run", "ffi"];

const libc: Libc = {
  open(signatures) {
    // Without this, Deno would ask at the terminal.
    if (Deno.permissions.querySync({ name: "ffi" }).state !== "granted") throw new Error("Deno has no --allow-ffi.");
    return Deno.dlopen<never>(LIBC, signatures).symbols;
  },
  addressOf: (view) => Number(Deno.UnsafePointer.value(Deno.UnsafePointer.of(view))),
};

function transformModules({ paths, prepare, ofSource, ofCompiled }: SourceTransform): void {
  // Deno cannot load a module from inside a hook.
  prepare();
  const load: LoadHookSync = (url, context, nextLoad) => {
    const loaded = nextLoad(url, context);
    const path = url.startsWith("file:") && !context.importAttributes?.type ? fileURLToPath(url) : "";
    if (!paths.test(path) || typeof loaded.source !== "string") return loaded;
    const source = /\.[cm]?js$/.test(path) ? ofSource(path, loaded.source) : ofCompiled(path, loaded.source, url);
    return { ...loaded, source: source ?? loaded.source };
  };
  let hooks: ModuleHooks | undefined;
  const setHooked = (isHooked: boolean): void => {
    if (isHooked === (hooks !== undefined)) return;
    hooks?.deregister();
    hooks = isHooked ? Module.registerHooks({ load }) : undefined;
  };
  setHooked(true);
  // While any hook is registered, Deno's `require` fails on native addons and on ES modules that have imports.
  const commonJs = Module.prototype as unknown as { load(path: string): unknown };
  const loadCommonJs = commonJs.load;
  commonJs.load = function (path) {
    const wasHooked = hooks !== undefined;
    setHooked(paths.test(path) && /\.(c?js|cts)$/.test(path));
    try {
      return loadCommonJs.call(this, path);
    } finally {
      setHooked(wasHooked);
    }
  };
}

export const deno: Runtime = {
  description: `Deno ${process.versions.deno}`,

  scriptArguments: (script, args) => ["run", "-A", script, ...args],
  // Deno hides its own flags from a program, but Linux does not.
  ownArguments() {
    if (process.platform !== "linux") return ["run", "-A", ...process.argv.slice(1)];
    return readFileSync("/proc/self/cmdline", "utf8").split("\0").slice(1, -1);
  },
  withPreload: (args, preload) => args.toSpliced(args.indexOf("run") + 1, 0, "--preload", preload),
  // Deno's `--preload` resolves no package that was installed from a file or from git, so it is given a path.
  preloadAdvice: (preload) =>
    `Run with \`hibana run FILE\`, or pass \`--preload ${preload}\` to \`deno run\` or \`deno test\`.`,
  replaceProcess(argv) {
    if (process.platform !== "linux") return;
    const signatures: NativeSignatures = { execv: { parameters: ["buffer", "buffer"], result: "i32" } };
    const calls = orElse(() => libc.open<{ execv(path: Uint8Array, argv: BigUint64Array): number }>(signatures));
    const strings = argv.map((text) => new TextEncoder().encode(`${text}\0`));
    calls?.execv(strings[0], BigUint64Array.from([...strings.map(libc.addressOf), 0], BigInt));
  },
  obstacleToRestart() {
    const permissions = PERMISSIONS.map((name) => Deno.permissions.querySync({ name }));
    if (permissions.some(({ state, partial }) => state !== "granted" || partial)) return "Deno was started without -A";
    const args = deno.ownArguments();
    const own = args.slice(0, args.length - process.argv.slice(2).length);
    const command = own.find((arg) => /^(test|bench|serve|eval|repl|jupyter)$/.test(arg));
    if (command) return `this is \`deno ${command}\``;
    return own.some((flag) => /^--(preload|require|import)(=|$)/.test(flag)) ? "a preload script had run" : undefined;
  },

  transformModules,
  whyUntransformed() {
    const manifest = orElse(() => Module.findPackageJSON(pathToFileURL(process.argv[1])));
    if (!manifest || /\.(mts|mjs|cts|cjs)$/.test(process.argv[1])) return undefined;
    if (JSON.parse(readFileSync(manifest, "utf8")).type !== "commonjs") return undefined;
    return `Deno hides ES modules from Hibana under the "type": "commonjs" of ${manifest}. If the function is your own, run \`npm pkg set type=module\`.`;
  },
  // The import map is the second place to look.
  findFile: (specifier, importer) =>
    orElse(() => createRequire(importer).resolve(specifier)) ?? fileURLToPath(import.meta.resolve(specifier)),
  resolveFromCwd: (specifier) =>
    /^\.{0,2}\//.test(specifier) ? pathToFileURL(resolve(specifier)).href : import.meta.resolve(specifier),
  scriptName: (path) => path,
  honoursEsModuleMark: false,

  quicklyListedItems: 256,
  canStopBusyThreads: false,
  relaysThreadOutput: false,
  consoleBypassesStreams: true,
  monitorsRejections: true,
  // The `exit` event misses `Deno.exit` and `Deno.exitCode`.
  watchExit(listener) {
    const hear = (): void => listener(Deno.exitCode);
    addEventListener("unload", hear);
    return () => removeEventListener("unload", hear);
  },
  // A thread's `process.env` is only a copy.
  setTimeZone: (name) => Deno.env.set("TZ", name),

  collectGarbage,
  heapUse,
  libc,
};
