import { preview } from "@hibana/records";
import { asyncRemedy, type Callback } from "@hibana/task";
import { didYouMean } from "../config/suggest.ts";
import { Misuse } from "./origin.ts";

export function isAsync(callback: unknown): boolean {
  return /^\[object Async/.test(Object.prototype.toString.call(callback));
}

export function checkFunction(callback: unknown): Callback {
  if (typeof callback !== "function") throw new Misuse(`expected a function, but got ${preview(callback)}.`);
  return callback as Callback;
}

export function checkSynchronous(operation: string, callback: unknown): Callback {
  if (isAsync(callback)) throw new Misuse(`the function is async, but ${asyncRemedy(operation)}`);
  return checkFunction(callback);
}

/** Only an inline function is judged, since a named one may have optional parameters for other callers. */
export function checkUnary(operation: string, given: unknown, isSortKey = false): Callback {
  const callback = checkSynchronous(operation, given);
  if (callback.name !== "" || callback.length < 2) return callback;
  const remedy = isSortKey
    ? "Return the key to order by, such as (user) => user.age, and do not compare."
    : "For an index, use zipWithIndex. For a pair, write ([key, value]) => ….";
  throw new Misuse(`the function takes ${callback.length} arguments, but is given only one. ${remedy}`);
}

export function checkOptions<Options extends object>(
  given: Options,
  known: readonly (keyof Options & string)[],
): Options {
  if (typeof given !== "object" || given === null) {
    throw new Misuse(`expected options, such as { ${known[0]}: … }, but got ${preview(given)}.`);
  }
  const unknown = Object.keys(given).find((name) => !(known as readonly string[]).includes(name));
  if (unknown !== undefined) throw new Misuse(`there is no option "${unknown}".${didYouMean(unknown, known)}`);
  return given;
}

export function checkCount(name: string, value: unknown, min: number, max = Infinity): number {
  if (typeof value === "number" && value > max) throw new Misuse(`${name} can be at most ${max}, but is ${value}.`);
  if (Number.isSafeInteger(value) && (value as number) >= min) return value as number;
  throw new Misuse(`${name} must be a whole number, ${min} or more, but is ${preview(value)}.`);
}

/** The driver keeps a few kilobytes for each task of a stage. */
const MAX_PARTITIONS = 1_000_000;

export function checkPartitionCount(value: unknown, min = 1): number {
  return checkCount("the number of partitions", value, min, MAX_PARTITIONS);
}

export function checkBoolean(name: string, value: unknown): boolean {
  if (typeof value === "boolean") return value;
  throw new Misuse(`${name} must be true or false, but is ${preview(value)}.`);
}
