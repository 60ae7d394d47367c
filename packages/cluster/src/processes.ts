import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, createReadStream, openSync, statSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { runtime } from "@hibana/runtime";

const TAIL_BYTES = 1000;

/** The command that runs a module on the runtime that runs this one. */
export function runtimeCommand(module: URL, ...args: readonly string[]): string[] {
  return [process.execPath, ...runtime.scriptArguments(fileURLToPath(module), args)];
}

export interface ProcessOptions {
  readonly command: readonly string[];
  readonly logFile: string;
  readonly env?: NodeJS.ProcessEnv | undefined;
  readonly cwd?: string | undefined;
  /** What the process and its descendants get when this process ends, however it ends. Without it, they live on. */
  readonly tether: "SIGKILL" | "SIGTERM" | undefined;
}

export interface ProcessEnd {
  readonly code: number | null;
  /** Such as "exited with code 1". */
  readonly how: string;
}

/** A child that leads its own process group, writes to a log, and does not keep this process alive. */
export class ManagedProcess {
  readonly pid: number | undefined;
  readonly ended: Promise<ProcessEnd>;
  readonly logFile: string;
  running = true;
  readonly #child: ChildProcess;

  constructor({ command, logFile, env, cwd, tether }: ProcessOptions) {
    // A shell in the child's group waits for the end of a pipe from here, and so notices even a SIGKILL.
    const watcher = `exec 3<&0; (trap '' TERM; read -r _ <&3; kill -s ${tether?.slice(3)} 0) & exec "$@" 3<&- </dev/null`;
    const [program, ...args] = tether ? ["/bin/sh", "-c", watcher, "hibana", ...command] : command;
    const output = openSync(logFile, "a", 0o600);
    this.#child = spawn(program, args, {
      env,
      cwd,
      detached: true,
      stdio: [tether ? "pipe" : "ignore", output, output],
    });
    closeSync(output);
    this.#child.unref();
    (this.#child.stdin as { unref?(): void } | null)?.unref?.();
    this.pid = this.#child.pid;
    this.logFile = logFile;
    this.ended = new Promise<ProcessEnd>((resolve) => {
      this.#child.on("error", (error) => resolve({ code: null, how: `could not start (${error.message})` }));
      this.#child.on("exit", (code, signal) =>
        resolve({ code, how: signal ? `was killed by ${signal}` : `exited with code ${code}` }),
      );
    }).finally(() => {
      this.running = false;
      this.#child.stdin?.destroy();
    });
  }

  signal(name: "SIGTERM" | "SIGKILL"): void {
    if (this.running && this.pid !== undefined) signalProcess(this.pid, name);
  }

  /** Asks it to end, and makes it after `graceMs`. */
  async stop(graceMs: number): Promise<void> {
    this.signal("SIGTERM");
    const timer = setInterval(() => this.signal("SIGKILL"), graceMs);
    await this.ended.finally(() => clearInterval(timer));
  }

  /** The end of its log, which usually says why it failed. */
  async lastWords(): Promise<string> {
    const start = Math.max(0, (statSync(this.logFile, { throwIfNoEntry: false })?.size ?? 0) - TAIL_BYTES);
    return (await text(createReadStream(this.logFile, { start })).catch(() => "")).trim();
  }
}

export function signalProcess(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}
