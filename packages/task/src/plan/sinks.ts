import type { Waiting } from "../contract/operator.ts";
import type * as builtIn from "../sinks.ts";
import type { Call, CallOf, Code, Given, Snapshot } from "./call.ts";

export interface SinkTraits {
  /**
   * What it leaves besides its result: nothing, whatever the user's functions do in passing, output that counts only
   * once it is committed, or the effects that it is run for. A job that ends in the last cannot be started again.
   */
  readonly effects: "none" | "callbacks" | "staged" | "outside";
}

type BuiltIn = typeof builtIn;

const SINKS: Readonly<Record<keyof BuiltIn, SinkTraits>> = {
  collect: { effects: "none" },
  count: { effects: "none" },
  lookup: { effects: "none" },
  keyHashes: { effects: "none" },
  sampleKeys: { effects: "none" },
  sum: { effects: "none" },
  moments: { effects: "none" },
  histogram: { effects: "none" },
  distinctSketch: { effects: "none" },
  fold: { effects: "callbacks" },
  leaders: { effects: "callbacks" },
  shuffleWrite: { effects: "staged" },
  stage: { effects: "staged" },
  foreach: { effects: "outside" },
  runFunction: { effects: "outside" },
};

/** What a stage does with its records. `result` is never set: it only carries the type of each task's result. */
export type SinkCall<Result = unknown> = (CallOf<BuiltIn, SinkTraits> | Call<"save", SinkTraits>) & {
  readonly result?: Result;
};

export function sink<Kind extends keyof BuiltIn>(
  kind: Kind,
  ...given: Given<BuiltIn[Kind]>
): SinkCall<ReturnType<BuiltIn[Kind]> extends Waiting<infer Result> ? Result : never>;
export function sink(kind: keyof BuiltIn, options?: unknown, args?: Snapshot): Call<string, SinkTraits> {
  return { kind, traits: SINKS[kind], code: { module: "@hibana/task/sinks", export: kind }, options, args };
}

/** Stages files for a commit, with a `Sink<Options, Args>` from another package. */
export function saveSink<Options, Args = unknown, Result = unknown>(
  code: Code,
  options: Options,
  args?: Snapshot<Args>,
): SinkCall<Result> {
  return { kind: "save", traits: { effects: "staged" }, code, options, args };
}
