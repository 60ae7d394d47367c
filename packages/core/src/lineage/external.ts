import { preview } from "@hibana/records";
import { type Callback, operator } from "@hibana/task";
import { checkCount, checkFunction, checkOptions } from "../driver/checks.ts";
import { Misuse, snapshot } from "../driver/origin.ts";
import type { Awaitable } from "../services/files.ts";
import type { Dataset } from "./dataset.ts";
import { narrow } from "./narrow.ts";

// Operators that wait on the world outside.

export interface MapAsyncOptions<T = unknown, Fallback = unknown> {
  /** The most calls in flight at once, over all executors. The default is 16. */
  readonly concurrency?: number | undefined;
  /** The most calls started each second, over all executors, retries included. */
  readonly ratePerSecond?: number | undefined;
  /** Further tries for a record whose call fails, after a growing delay. The default is 0, or 4 with `retryIf`. */
  readonly retries?: number | undefined;
  /** Given what a call threw, says whether to try again, or after how many milliseconds. */
  // biome-ignore lint/suspicious/noExplicitAny: as in a promise's `catch`, so that `error.status` needs no cast
  readonly retryIf?: ((error: any) => Awaitable<boolean | number | undefined>) | undefined;
  /** Aborts the signal of a call that takes longer, and counts it as failed. */
  readonly timeoutMs?: number | undefined;
  /** What to do with a record that has used up its tries: fail the job (the default), drop it, or give a substitute. */
  readonly onError?: "fail" | "skip" | ((error: unknown, record: T) => PromiseLike<Fallback> | Fallback) | undefined;
}

const DEFAULT_CONCURRENCY = 16;
/** With none, a `retryIf` would mean nothing. */
const DEFAULT_CHOSEN_RETRIES = 4;

function checkPositive(name: string, value: number | undefined): number {
  if (value === undefined || (typeof value === "number" && value > 0)) return value ?? Infinity;
  throw new Misuse(`${name} must be a number above 0, but is ${preview(value)}.`);
}

export function mapAsync(parent: Dataset, callback: unknown, given: MapAsyncOptions<never> = {}): Dataset {
  return narrow("mapAsync", [parent], () => {
    checkOptions(given, ["concurrency", "ratePerSecond", "retries", "retryIf", "timeoutMs", "onError"]);
    const { concurrency = DEFAULT_CONCURRENCY, ratePerSecond, retryIf, timeoutMs, onError = "fail" } = given;
    const { retries = retryIf ? DEFAULT_CHOSEN_RETRIES : 0 } = given;
    if (retryIf !== undefined && typeof retryIf !== "function") {
      throw new Misuse(`retryIf must be a function of the error, but is ${preview(retryIf)}.`);
    }
    if (onError !== "fail" && onError !== "skip" && typeof onError !== "function") {
      throw new Misuse(`onError must be "fail", "skip" or a function, but is ${preview(onError)}.`);
    }
    const options = {
      concurrency: checkCount("concurrency", concurrency, 1),
      ratePerSecond: checkPositive("ratePerSecond", ratePerSecond),
      retries: checkCount("retries", retries, 0),
      timeoutMs: checkPositive("timeoutMs", timeoutMs),
    };
    const args = { callback: checkFunction(callback), retryIf, onError: onError as "fail" | "skip" | Callback };
    return operator("mapAsync", options, snapshot(args));
  });
}

export interface PipeOptions {
  /** Added to the executor's environment. */
  readonly env?: Readonly<Record<string, string>> | undefined;
  /** With `false`, any exit status is accepted, such as the 1 that `grep` gives when nothing matches. */
  readonly checkCode?: boolean | undefined;
}

export function pipe(parent: Dataset, argv: readonly string[], given: PipeOptions = {}): Dataset {
  return narrow("pipe", [parent], () => {
    const { env, checkCode = true } = checkOptions(given, ["env", "checkCode"]);
    if (!Array.isArray(argv) || argv.length === 0 || argv.some((word) => typeof word !== "string")) {
      throw new Misuse(`expected the command as an array, such as ["sort", "-n"], but got ${preview(argv)}.`);
    }
    return operator("pipe", { argv: [...argv], env: { ...env }, checkCode });
  });
}
