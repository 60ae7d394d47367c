import { writeSync } from "node:fs";
import { runtime } from "@hibana/runtime";

const pause = new Int32Array(new SharedArrayBuffer(4));

function writeAll(descriptor: number, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(descriptor, bytes, written);
    } catch (error) {
      // A full pipe is waited for. With a closed one, as after `| head`, there is nobody left to tell.
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") return;
      Atomics.wait(pause, 0, 0, 1);
    }
  }
}

export function writeOutputDirectly(): void {
  if (!runtime.relaysThreadOutput) return;
  for (const [descriptor, stream] of [[1, process.stdout] as const, [2, process.stderr] as const]) {
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      const encoding = typeof rest[0] === "string" ? (rest[0] as BufferEncoding) : "utf8";
      writeAll(descriptor, typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk);
      const done = rest.at(-1);
      if (typeof done === "function") queueMicrotask(() => done());
      return true;
    };
  }
}
