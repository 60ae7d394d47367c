import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { recordsOf } from "@hibana/records";
import type { Cursor, Operation } from "../contract/operator.ts";
import { batchesOfAsync, wait } from "../cursor.ts";
import { errorCode } from "../files/disk-errors.ts";

interface PipeOptions {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

const KEPT_STDERR_CHARACTERS = 2000;

function lineOf(record: unknown): string {
  const isData = Array.isArray(record) || record?.toString === Object.prototype.toString;
  return `${isData ? JSON.stringify(record) : String(record)}\n`;
}

/** Settles when the command has ended: with nothing, or with the error that it amounts to. */
function outcomeOf(child: ChildProcessWithoutNullStreams, command: string): Promise<Error | undefined> {
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    process.stderr.write(text);
    stderr = (stderr + text).slice(-KEPT_STDERR_CHARACTERS);
  });
  return new Promise((resolve) => {
    child.on("error", (cause) => {
      child.stdout.push(null);
      resolve(new Error(`The command ${command} could not be started: ${cause.message}`, { cause }));
    });
    child.on("close", (code, signal) => {
      const how = signal ? `was killed by ${signal}` : `exited with status ${code}`;
      resolve(code === 0 ? undefined : new Error(`The command ${command} ${how}. ${stderr}`.trim()));
    });
  });
}

/** The command is run directly, never through a shell. */
export function* pipe({ task, inputs, partition, options, wants }: Operation<PipeOptions>): Cursor {
  const [command, ...args] = options.argv;
  const child = spawn(command, args, { env: { ...process.env, ...options.env } });
  task.defer(() => child.kill("SIGKILL"));
  const outcome = outcomeOf(child, JSON.stringify(options.argv));
  let inputFailure: { readonly error: unknown } | undefined;
  async function* text(): AsyncGenerator<string> {
    try {
      for (const step of inputs[0].read(partition)) {
        if (step instanceof Promise) await step;
        else yield recordsOf(step).map(lineOf).join("");
      }
    } catch (error) {
      // A command such as `head` may close its input early.
      if (errorCode(error) !== "EPIPE") inputFailure = { error };
    }
  }
  const fed = pipeline(text, child.stdin).catch(() => {});
  yield* batchesOfAsync(createInterface({ input: child.stdout, crlfDelay: Infinity }), wants.limit);
  if (child.stdout.readable && wants.limit !== undefined) return;
  const [failure] = yield* wait(Promise.all([outcome, fed]));
  if (inputFailure) throw inputFailure.error;
  if (failure) throw failure;
}
