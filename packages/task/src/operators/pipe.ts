import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { recordsOf } from "@hibana/records";
import type { Cursor, Operation, Task } from "../contract/operator.ts";
import { batchesOf, wait } from "../cursor.ts";
import { errorCode } from "../files/disk-errors.ts";
import { toText } from "../text.ts";
import { spawnTethered } from "./tethered.ts";

interface PipeOptions {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly checkCode: boolean;
}

const KEPT_STDERR_CHARACTERS = 2000;

/** Only a newline ends a line: `readline` would also cut records at a lone CR or a Unicode separator. */
async function* linesOf(output: Readable): AsyncGenerator<string[], undefined> {
  let partial = "";
  for await (const chunk of output.setEncoding("utf8")) {
    const lines = (chunk as string).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() as string;
    yield lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
  }
  if (partial !== "") yield [partial];
}

/** Settles when the command has ended: with nothing, or with the error that it amounts to. */
function outcomeOf(
  child: ChildProcessWithoutNullStreams,
  { argv, checkCode }: PipeOptions,
): Promise<Error | undefined> {
  const command = JSON.stringify(argv);
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    process.stderr.write(text);
    stderr = (stderr + text).slice(-KEPT_STDERR_CHARACTERS);
  });
  return new Promise((resolve) => {
    child.on("close", (code, signal) => {
      const how = signal ? `was killed by ${signal}` : `exited with status ${code}`;
      const isFine = code === 0 || (!checkCode && !signal);
      resolve(isFine ? undefined : new Error(`The command ${command} ${how}. ${stderr}`.trim()));
    });
  });
}

/** The command is run directly, never through a shell. */
export function* pipe({ task, inputs, partition, options, wants }: Operation<PipeOptions>): Cursor {
  const child = spawnTethered(task, options.argv, { ...process.env, ...options.env });
  const outcome = outcomeOf(child, options);
  const notStarted = (cause: Error): never => {
    throw new Error(`The command ${JSON.stringify(options.argv)} could not be started: ${cause.message}`, { cause });
  };
  yield* wait(once(child, "spawn").catch(notStarted));
  const { fed, stopFeeding } = feed(task, inputs[0].read(partition), child.stdin);
  const output = linesOf(child.stdout);
  let left = wants.limit ?? Infinity;
  let hasEnded = false;
  try {
    while (!hasEnded && left > 0) {
      const { done, value: lines = [] } = yield* wait(output.next());
      hasEnded = done === true;
      left -= lines.length;
      yield* batchesOf(lines);
    }
  } finally {
    if (!hasEnded) stopFeeding();
  }
  if (!hasEnded) return;
  const [failure] = yield* wait(Promise.all([outcome, fed]));
  if (task.inputFailure) throw task.inputFailure.error;
  if (failure) throw failure;
}

/** Writes a line for each record, until the command closes its input, as `head` does, or nobody reads its output. */
function feed(task: Task, input: Cursor, stdin: Writable): { fed: Promise<void>; stopFeeding(): void } {
  let isStopped = false;
  async function* text(): AsyncGenerator<string> {
    try {
      for (const step of input) {
        if (step instanceof Promise) await step;
        else yield `${recordsOf(step).map(toText).join("\n")}\n`;
        if (isStopped) return;
      }
    } catch (error) {
      if (errorCode(error) !== "EPIPE") task.inputFailure ??= { error };
    }
  }
  const fed = pipeline(text, stdin).catch(() => {});
  return { fed, stopFeeding: () => (isStopped = true) };
}
