import { isatty } from "node:tty";
import { format } from "node:util";
import { runtime } from "@hibana/runtime";
import { AskDriver, type Host, type Printed, TasksPrinted } from "@hibana/task";

/** A few lines go at once, so that they arrive even if the task then hangs. More wait for company. */
const LINES_AT_ONCE = 20;
const WINDOW_MS = 100;
const MAX_WAITING = 64 * 1024;
const ERASE_BELOW = "\x1b[J";

/** Copies what a thread prints to the driver. */
export class OutputRelay {
  readonly #host: Host;
  readonly #isRemote: boolean;
  #pieces: [1 | 2, string][] = [];
  #waiting = 0;
  #windowEnd = 0;
  #writes = 0;
  #isClosed = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(host: Host, isRemote: boolean) {
    this.#host = host;
    this.#isRemote = isRemote;
    for (const [descriptor, stream] of [[1, process.stdout] as const, [2, process.stderr] as const]) {
      const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
      // The driver may have drawn progress bars below the cursor.
      const prefix = isatty(descriptor) && isatty(2) && process.env.TERM !== "dumb" ? ERASE_BELOW : "";
      stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
        if (prefix) write(prefix);
        this.#add(descriptor, typeof chunk === "string" ? chunk : Buffer.from(chunk).toString());
        return write(chunk, ...rest);
      };
    }
    if (!runtime.consoleBypassesStreams) return;
    for (const name of ["log", "info", "debug", "warn", "error"] as const) {
      const stream = name === "warn" || name === "error" ? process.stderr : process.stdout;
      console[name] = (...args) => void stream.write(`${format(...args)}\n`);
    }
  }

  flush(): void {
    if (this.#waiting === 0) return;
    const request: Printed = { executorId: this.#host.executorId, pieces: this.#pieces, isRemote: this.#isRemote };
    // A task that prints faster than the driver can is made to wait.
    const deliver: Host["send"] = this.#waiting >= MAX_WAITING ? this.#host.call : this.#host.send;
    clearTimeout(this.#timer);
    [this.#pieces, this.#waiting, this.#timer] = [[], 0, undefined];
    deliver(AskDriver, { endpoint: TasksPrinted.name, request });
  }

  /** The driver has stopped listening. What is printed from now on stays on this machine. */
  close(): void {
    clearTimeout(this.#timer);
    this.#isClosed = true;
  }

  #add(descriptor: 1 | 2, text: string): void {
    if (this.#isClosed) return;
    const last = this.#pieces.at(-1);
    if (last?.[0] === descriptor) last[1] += text;
    else this.#pieces.push([descriptor, text]);
    this.#waiting += text.length;
    const now = performance.now();
    if (now > this.#windowEnd) [this.#windowEnd, this.#writes] = [now + WINDOW_MS, 0];
    if (++this.#writes <= LINES_AT_ONCE || this.#waiting >= MAX_WAITING) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), WINDOW_MS);
  }
}
