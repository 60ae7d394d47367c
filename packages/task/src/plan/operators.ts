import type { Callback } from "../callbacks.ts";
import type { StepKind } from "../operators/fused-source.ts";
import type * as builtIn from "../operators.ts";
import type { Call, CallOf, Code, Given, OptionsOf, Snapshot } from "./call.ts";
import type { Moves } from "./moves.ts";
import type { TextStep } from "./text.ts";

/** All that the engine needs to know about an operator without running it. */
export interface OperatorTraits {
  /** Whether running it can be noticed: never, only through the user's functions, or always. */
  readonly effects: "none" | "callbacks" | "outside";
  /** Whether it adds promises to its cursor. One that reads partitions in turn does if any of them starts with a wait. */
  readonly waits: boolean | "betweenPartitions";
  /**
   * Its records are as repeatable as its input's (`inherited`), may come in another order (`unordered`), depend on the
   * order of its input (`orderSensitive`), or come in an order that does not (`settled`).
   */
  readonly determinism: "inherited" | "unordered" | "orderSensitive" | "settled";
  /** Whether every key stays in its partition. */
  readonly keepsPartitioning: boolean;
  /** Whether its records are in an order that the user asked for. Absent if that is up to its input. */
  readonly isSorted?: boolean;
}

export interface StepTraits extends OperatorTraits {
  /** Whether each record gives exactly one. */
  readonly keepsCount: boolean;
}

const plain: OperatorTraits = { effects: "none", waits: false, determinism: "inherited", keepsPartitioning: false };
const inPlace: OperatorTraits = { ...plain, keepsPartitioning: true };
const positional: OperatorTraits = { ...plain, determinism: "orderSensitive" };
/** Hash tables emit their keys in another order when they spill. */
const hashed: OperatorTraits = { ...inPlace, determinism: "unordered", isSorted: false };

const STEPS: Readonly<Record<StepKind, StepTraits>> = {
  map: { ...plain, effects: "callbacks", keepsCount: true },
  keyBy: { ...plain, effects: "callbacks", keepsCount: true },
  flatMap: { ...plain, effects: "callbacks", keepsCount: false },
  filter: { ...inPlace, effects: "callbacks", keepsCount: false },
  mapValues: { ...inPlace, effects: "callbacks", keepsCount: true },
  flatMapValues: { ...inPlace, effects: "callbacks", keepsCount: false },
  keys: { ...plain, keepsCount: true },
  values: { ...plain, keepsCount: true },
  asKey: { ...plain, keepsCount: true },
};

type BuiltIn = typeof builtIn;
type Described<Run> = OperatorTraits | ((options: OptionsOf<Run>) => OperatorTraits);

const OPERATORS: { readonly [Kind in keyof BuiltIn]: Described<BuiltIn[Kind]> } = {
  collection: plain,
  range: plain,
  custom: ({ isAsync }) => ({ ...plain, effects: "callbacks", waits: isAsync }),
  lostCheckpoint: plain,
  mapPartitions: ({ isAsync, keepsPartitioning }) => ({
    ...positional,
    effects: "callbacks",
    waits: isAsync,
    keepsPartitioning,
  }),
  mapAsync: { ...plain, effects: "outside", waits: true },
  pipe: { ...plain, effects: "outside", waits: true },
  foldPartition: { ...plain, effects: "callbacks" },
  glom: positional,
  batched: positional,
  zip: positional,
  zipWithNumbers: positional,
  sample: { ...positional, keepsPartitioning: true },
  passThrough: inPlace,
  union: plain,
  interleave: { ...inPlace, waits: "betweenPartitions" },
  coalesce: { ...plain, waits: "betweenPartitions" },
  // The order follows the size of batches, which a cache can change.
  cartesian: { ...plain, determinism: "unordered" },
  combine: ({ builtIn }) => (builtIn ? hashed : { ...hashed, effects: "callbacks" }),
  topByKey: { ...hashed, effects: "callbacks" },
  group: hashed,
  join: hashed,
  joinWhole: { ...hashed, keepsPartitioning: false },
  checkAddends: inPlace,
  broadcastJoin: inPlace,
  sort: { ...inPlace, isSorted: true },
  settleKeys: inPlace,
  route: plain,
  unroute: plain,
  settleOrder: { ...inPlace, determinism: "settled" },
};

/** A per-record operator. It has no code of its own, as it is fused with its neighbours into a generated loop. */
export interface StepCall extends Omit<Call<StepKind, StepTraits, Moves | undefined, Callback>, "code"> {
  readonly code?: undefined;
  /** From the planner, if it and all steps before it could run on the bytes of a text file. */
  readonly onText?: TextStep | undefined;
}

/** How a dataset's partitions are computed. `kind` tells the types of its options and arguments. */
export type OperatorCall = StepCall | CallOf<BuiltIn, OperatorTraits> | Call<"scan", OperatorTraits>;

export function stepOperator(kind: StepKind, args?: Snapshot<Callback>): StepCall {
  return { kind, traits: STEPS[kind], options: undefined, args };
}

export function operator<Kind extends keyof BuiltIn>(kind: Kind, ...given: Given<BuiltIn[Kind]>): OperatorCall;
export function operator(kind: keyof BuiltIn, options?: unknown, args?: Snapshot): unknown {
  const described = OPERATORS[kind];
  const traits = typeof described === "function" ? described(options as never) : described;
  return { kind, traits, code: { module: "@hibana/task/operators", export: kind }, options, args };
}

/** Reads files, with an `Operator<Options, Args>` from another package. */
export function scanOperator<Options, Args = unknown>(
  code: Code,
  options: Options,
  args: Snapshot<Args> | undefined,
  waits: boolean,
): OperatorCall {
  return { kind: "scan", traits: { ...plain, effects: args ? "callbacks" : "none", waits }, code, options, args };
}
