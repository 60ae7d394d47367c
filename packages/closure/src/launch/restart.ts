import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { isBun } from "../locations.ts";
import { require } from "../modules.ts";

interface DenoApi {
  readonly mainModule: string;
  readonly permissions: { querySync(descriptor: { name: string }): { state: string; partial: boolean } };
  readonly UnsafePointer: { of(bytes: Uint8Array): unknown; value(pointer: unknown): bigint };
  dlopen(path: string, symbols: object): { symbols: { execv(path: Uint8Array, argv: BigUint64Array): number } };
}

export const deno = (): DenoApi => Reflect.get(globalThis, "Deno");

const PRELOAD = fileURLToPath(new URL("../preload.ts", import.meta.url));

/** Deno hides its own flags from a program, but Linux does not. */
export function denoArguments(): string[] {
  if (process.platform !== "linux") return ["run", "-A", ...process.argv.slice(1)];
  return readFileSync("/proc/self/cmdline", "utf8").split("\0").slice(1, -1);
}

function execThroughLibc(argv: readonly string[]): void {
  const { dlopen, UnsafePointer } = deno();
  const libc = dlopen("libc.so.6", { execv: { parameters: ["buffer", "buffer"], result: "i32" } });
  const strings = argv.map((text) => new Uint8Array(Buffer.from(`${text}\0`)));
  const pointers = strings.map((bytes) => UnsafePointer.value(UnsafePointer.of(bytes)));
  libc.symbols.execv(strings[0], BigUint64Array.from([...pointers, 0n]));
}

/** Replaces this process, so that its id, standard streams, signals and exit code stay the user's. */
export function restartWithPreload(
  args: string[] = isBun ? [...process.execArgv, ...process.argv.slice(1)] : denoArguments(),
): never {
  args.splice(!isBun && args.includes("run") ? args.indexOf("run") + 1 : 0, 0, "--preload", PRELOAD);
  const argv = [process.execPath, ...args];
  if (isBun && process.platform !== "win32") process.execve?.(process.execPath, argv, process.env);
  else if (process.platform === "linux") execThroughLibc(argv);
  const { spawnSync } = require("node:child_process") as typeof import("node:child_process");
  process.exit(spawnSync(process.execPath, args, { stdio: "inherit" }).status ?? 1);
}
