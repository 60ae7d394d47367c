import type { ModuleRef, Shipment } from "@hibana/closure";
import type { Operation } from "../contract/operator.ts";

/** A broadcast, an accumulator or an `executorLocal`, as the driver finds it in a snapshot. */
export interface SharedHandle {
  belongsTo?(driver: object): boolean;
  /** Whether a task may have to wait for it before calling any function. */
  readonly startsWithWait?: boolean;
}

/** The user's functions and values, as they were when the operator was called. `open` gives a copy of them. */
export interface Snapshot<Value = unknown> extends Shipment {
  /** The shared variables and versions of classes that it keeps alive. Both stay on the driver. */
  readonly handles?: readonly SharedHandle[];
  readonly classes?: readonly object[];
  /** Whether its code is proven to give the same results on each run. */
  readonly isSteady?: boolean;
  /** Never set: it only carries the type. */
  readonly value?: Value;
}

/** The export that a thread runs. */
export interface Code extends ModuleRef {
  /** Other modules that it will load, and that must therefore reach executors. */
  readonly imports?: readonly ModuleRef[];
}

/** One use of an operator or a sink. */
export interface Call<Kind, Traits, Options = unknown, Args = unknown> {
  readonly kind: Kind;
  readonly traits: Traits;
  readonly code: Code;
  /** Plain data from the engine. */
  readonly options: Options;
  readonly args: Snapshot<Args> | undefined;
}

// What a built-in takes is read off the function that runs it. One that names no type takes nothing.

type Named<Type> = unknown extends Type ? undefined : Type;
type Taken<Run> = Run extends (operation: infer Its extends Operation) => unknown ? Its : never;
export type OptionsOf<Run> = Named<Taken<Run>["options"]>;
type ArgsOf<Run> = Named<Taken<Run>["args"]>;

/** A call of any of a module's exports. */
export type CallOf<Module, Traits> = {
  [Kind in keyof Module]: Call<Kind, Traits, OptionsOf<Module[Kind]>, ArgsOf<Module[Kind]>>;
}[keyof Module];

export type Given<Run, Options = OptionsOf<Run>, Args = ArgsOf<Run>> = undefined extends Args
  ? [Options, Args] extends [undefined, undefined]
    ? []
    : [options: Options, args?: Snapshot<Args> | undefined]
  : [options: Options, args: Snapshot<Args>];
