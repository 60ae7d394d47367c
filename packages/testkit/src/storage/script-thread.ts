import process from "node:process";
import { loadExport } from "@hibana/closure";
import { serveExecutor } from "@hibana/executor/thread/serve";
import {
  emptyMetrics,
  FetchFailure,
  FetchObject,
  type Host,
  type PluginRef,
  StorageLevel,
  type TaskHandle,
  type TaskOutcome,
  type ThreadPart,
  type ThreadPlugins,
} from "@hibana/task";
import { digestOf, makeFrame, type ScriptResult, type ScriptStep } from "./script.ts";

/** A frame is valid only during the call, so it is spoilt afterwards. */
function lend(frame: Uint8Array, use: (frame: Uint8Array) => void): void {
  use(frame);
  frame.fill(0xee);
}

/** Runs a task whose plan key is a list of steps. */
function outcomeOf(host: Host, { blocks, shuffle, memory }: ThreadPlugins, task: TaskHandle): TaskOutcome {
  const seen: ScriptResult = { read: [], granted: [] };
  const readers = new Map<Iterator<Uint8Array>, string[]>();
  let mapSizes: Float64Array | undefined;

  function perform(step: ScriptStep): unknown {
    switch (step.do) {
      case "cache": {
        const writer = blocks.writer(task, step.rddId, step.partition, StorageLevel[step.level]);
        for (const spec of step.frames) lend(makeFrame(spec), (frame) => writer.write(frame));
        return step.end === "none" || writer[step.end ?? "commit"]();
      }
      case "map": {
        const writer = shuffle.writer(task, step.shuffleId, step.numReducers);
        for (const spec of step.frames) lend(makeFrame(spec), (frame) => writer.write(spec.reducer, frame));
        if (step.end === "abort") writer.abort();
        else if (step.end !== "none") mapSizes = writer.commit();
        return undefined;
      }
      case "open": {
        const { source } = step;
        const frames =
          "rddId" in source
            ? blocks.read(task, source.rddId, source.partition)
            : shuffle.read(task, source.shuffleId, source.reducer);
        const digests: string[] = [];
        if (frames) readers.set(frames[Symbol.iterator](), digests);
        return seen.read.push(frames ? digests : null);
      }
      case "pull":
        return pull(step.rounds ?? Infinity);
      case "close":
        for (const reader of readers.keys()) reader.return?.();
        return readers.clear();
      case "acquire":
        return seen.granted.push(memory.acquire(task, step.bytes));
      case "release":
        return memory.release(task, step.bytes);
      case "pause":
        return host.call(FetchObject, { key: String(task.launch.taskId), keepOnExecutor: false });
      case "throw":
        throw new Error("scripted failure");
      case "die":
        return process.exit(1);
    }
  }

  function pull(rounds: number): void {
    for (let round = 0; round < rounds && readers.size > 0; round++) {
      // Every frame is looked at only after all readers have moved, which shows up any buffer that they share.
      const pulled = [...readers].map(([reader, digests]) => ({ reader, digests, next: reader.next() }));
      for (const { reader, digests, next } of pulled) {
        if (next.done) readers.delete(reader);
        else digests.push(digestOf(next.value));
      }
    }
  }

  try {
    for (const step of JSON.parse(task.launch.planKey)) perform(step);
    const result = new TextEncoder().encode(JSON.stringify(seen));
    return { _tag: "Succeeded", result, mapSizes };
  } catch (error) {
    if (error instanceof FetchFailure) return { _tag: "FetchFailed", origin: error.origin, message: error.message };
    const { name, message, stack = "" } = error as Error;
    return { _tag: "Failed", error: { name, message, stack }, retryable: true };
  }
}

serveExecutor(async (host, parts) => {
  const build = async (ref: PluginRef, earlier: Partial<ThreadPlugins>): Promise<never> =>
    ((await loadExport(ref)) as ThreadPart<never>)(host, ref.options, earlier);
  const memory = await build(parts.memory, {});
  const blocks = await build(parts.blocks, { memory });
  const plugins = { memory, blocks, shuffle: await build(parts.shuffle, { memory, blocks }) };
  return {
    async run(launch) {
      const task = { launch, metrics: emptyMetrics() };
      return { taskId: launch.taskId, outcome: outcomeOf(host, plugins, task), metrics: task.metrics };
    },
    abort() {},
    forget() {},
    async dispose() {},
  };
});
