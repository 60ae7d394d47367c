import type { Batch } from "@hibana/records";
import type { TextStep } from "../plan/text.ts";
import type { Host } from "./host.ts";
import type { MapPrint, PrintScope } from "./messages.ts";
import type { TaskHandle, ThreadPlugins } from "./plugins.ts";

/** A batch, valid until the next step is pulled, or a promise to await before pulling again. */
export type BatchOrWait = Batch | Promise<unknown>;

/** A partition, pulled in bounded batches. One that waits should do so before its first batch, too. */
export type Cursor = Iterable<BatchOrWait>;

/** Work that may have to wait on the way to its result. Run it with `yield*`. */
export type Waiting<Result> = Generator<Promise<unknown>, Result, undefined>;

/** The running attempt, as operators see it. */
export interface Task extends TaskHandle {
  readonly host: Host;
  readonly plugins: ThreadPlugins;
  /** Aborted when the attempt is cancelled or has failed. */
  readonly signal: AbortSignal;
  /** An error that passed through the user's code on its way up. It fails the attempt even if that code caught it. */
  inputFailure: { readonly error: unknown } | undefined;
  /** What went into a map-side combine. It stands for the output, which varies with the memory that the task gets. */
  printBeforeCombining?: MapPrint | undefined;
  prints?: PrintScope | undefined;
  /** Runs when the attempt ends, however it ends, latest first. */
  defer(cleanUp: () => unknown): void;
  /** Call it between batches. It throws once the attempt has been cancelled. */
  checkCancelled(): void;
  /** A folder, not yet created, that is removed when the attempt ends. */
  scratchDir(): string;
  /** Throws unless the driver picks this attempt to commit its partition's output. */
  claimCommit(): void;
}

/** Hints from a cursor's reader, which save work but need not be followed. */
export interface Wants {
  /** The records will be split into keys and values. */
  readonly pairs?: boolean;
  /** Reading stops after this many records. */
  readonly limit?: number | undefined;
  /** The next steps. A reader of lines may run some of them itself, and give an `AdvancedBatch`. */
  readonly textSteps?: readonly TextStep[] | undefined;
  readonly skim?: Skim | undefined;
}

/** Asks for only a sample, from about so many evenly spaced places in the partition. */
export interface Skim {
  readonly places: number;
  /** A source that obliges sets this to the number of records that each one stands for. */
  weight: number;
}

/** A parent dataset, or the reduce side of a shuffle. */
export interface Input {
  /** Whether its cursors may yield promises. */
  readonly waits: boolean;
  read(partition: number, wants?: Wants): Cursor;
}

export interface Operation<Options = unknown, Args = unknown> {
  readonly task: Task;
  readonly rddId: number;
  readonly partition: number;
  readonly inputs: readonly Input[];
  readonly options: Options;
  readonly args: Args;
  readonly wants: Wants;
  /** By `rddId`, whatever an operator keeps for the tasks of this stage that the thread runs later. */
  readonly kept: Map<number, unknown>;
}

/** Computes one partition of a dataset. */
export type Operator<Options = unknown, Args = unknown> = (operation: Operation<Options, Args>) => Cursor;

/** Consumes `inputs[0]` at the end of a stage. What it returns reaches the driver as a record would. */
export type Sink<Options = unknown, Args = unknown> = (operation: Operation<Options, Args>) => Waiting<unknown>;
