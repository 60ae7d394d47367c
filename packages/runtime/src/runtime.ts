import type { WorkerOptions } from "node:worker_threads";

/** Rewrites the user's files as they load. */
export interface SourceTransform {
  /** Matches the files that it is for. */
  readonly paths: RegExp;
  /** Loads now what it would otherwise load at its first use. */
  prepare(): void;
  /** `textQuery` is added to each import of a script as text, for a hook that cannot otherwise tell. */
  ofSource(path: string, source: string, textQuery?: string): string;
  /** For TypeScript that arrives compiled, with a source map. Gives nothing if it cannot be read. */
  ofCompiled(path: string, compiled: string, url: string): string | undefined;
}

/** Makes TypeScript fit for a runtime that only strips types. */
export interface Lowering {
  readonly paths: RegExp;
  lower(path: string, source: string): { readonly source: string; readonly hasModuleSyntax: boolean };
}

type NativeType = "usize" | "i32" | "i64" | "buffer";
export type NativeSignatures = Record<string, { parameters: NativeType[]; result: NativeType }>;

export interface Libc {
  /** Throws where the library has another name or lacks a function, or the program may not load it. */
  open<Functions>(signatures: NativeSignatures): Functions;
  addressOf(view: Uint8Array): number;
  /** For a runtime on which views of mapped memory serve better than a `SharedArrayBuffer`. */
  viewMemory?(address: number, offset: number, length: number): ArrayBuffer;
}

/** All that differs between JavaScript runtimes. No other source asks which one it is on. */
export interface Runtime {
  /** Such as "Bun 1.5.0". */
  readonly description: string;

  /** The arguments with which this runtime's executable runs a script. */
  scriptArguments(script: string, args: readonly string[]): string[];
  /** Those that this process was started with. */
  ownArguments(): string[];
  withPreload(args: readonly string[], preload: string): string[];
  /** How a user preloads Hibana by hand. */
  preloadAdvice(preload: string): string;
  /** Returns only on a platform that cannot do it. */
  replaceProcess(argv: string[]): void;
  /** Why a restart could repeat something, going by how the process began. `hasEffects` judges a file that has run. */
  obstacleToRestart(hasEffects: (path: string) => boolean): string | undefined;

  transformModules(transform: SourceTransform): void;
  /** Why the program's own files get past the transform, and the remedy, if they do. */
  whyUntransformed?(): string | undefined;
  /** For a runtime that is stricter about TypeScript, and the names that it imports, than the others. */
  lowerModules?(lowering: Lowering): void;
  /** A file's static imports, if none of its own code can have run yet. */
  importsOfWaiting?(path: string): string[] | undefined;
  /** The path of the file that `importer` loads. Throws if there is none. */
  findFile(specifier: string, importer: string): string;
  /** The URL to import, for code that is in no file. */
  resolveFromCwd(specifier: string): string;
  /** The name under which to compile code that is laid out as in this file, so that stacks show its lines. */
  scriptName(path: string): string;
  /** Whether `import` takes the default export of CommonJS that is marked `__esModule` from its `default`. */
  readonly honoursEsModuleMark: boolean;

  /** The length up to which `Reflect.ownKeys` lists an array faster than `inspect` lists its named properties. */
  readonly quicklyListedItems: number;
  /** A far quicker test. If it holds, the array has no property but its items and length. */
  isBareArray?(array: readonly unknown[]): boolean;
  /** For Hibana's own threads. */
  threadOptions?(): WorkerOptions;
  /** If not, `terminate` reports the end of a thread that in fact runs on. */
  readonly canStopBusyThreads: boolean;
  /** Whether a thread's output goes by way of the main thread, which loses it when either of them stops. */
  readonly relaysThreadOutput: boolean;
  readonly consoleBypassesStreams: boolean;
  /** Whether `uncaughtExceptionMonitor` hears of a promise that nobody awaits, such as that of a bare `main()`. */
  readonly monitorsRejections: boolean;
  /** Tells of the exit code as the process ends, however it was set. Gives the function that stops this. */
  watchExit(listener: (code: number) => void): () => void;
  /** For this thread, and for the rest of the process as it comes to notice. */
  setTimeZone(name: string): void;

  collectGarbage(): void;
  /** For a runtime that ends the process when this thread's heap reaches a limit. */
  heapUse?(): { usedBytes: number; limitBytes: number };
  /** For a collector that paces itself badly among typed arrays. Each gives the heap's size afterwards. */
  manualCollector?(): { edenGC(): number; fullGC(): number };
  /** For a runtime that can call C. */
  readonly libc?: Libc;
}

export const LIBC = "libc.so.6";
