import { classIdFor } from "../classes.ts";
import { isConstant } from "../constants.ts";
import { bindType, valueTypeOf } from "../types/registry.ts";
import { extrasTest, splitExtras } from "./extras.ts";
import { typedArrayNames } from "./typed-arrays.ts";

export const MAX_DEPTH = 1000;

const SUPPORTED =
  "Records may hold primitives, arrays, plain objects, Date, Map, Set, typed arrays, instances of your own classes, " +
  "and of any class that is given to registerType.";
const LOCAL_KEY = Symbol();
const SHARE_THE_KEY = "Make the key with Symbol.for or a string, or give its class to registerType.";

/** A record holds something that cannot be stored or sent. */
export class UnsupportedValueError extends Error {
  override name = "UnsupportedValueError";
}

function isLocalSymbol(value: unknown): boolean {
  return typeof value === "symbol" && Symbol.keyFor(value) === undefined;
}

function stepTo(key: string | symbol): string {
  if (typeof key === "symbol") return `[${String(key)}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${/^\d+$/.test(key) ? key : JSON.stringify(key)}]`;
}

function* partsOf(value: object): Generator<[step: string, part: unknown]> {
  const prototype = Object.getPrototypeOf(value);
  const type = valueTypeOf(prototype);
  if (type) {
    for (const part of type.split(value, bindType(type, prototype).home)) yield ["<encoded>", part];
    return;
  }
  const isCollection = prototype === Array.prototype || prototype === Set.prototype || prototype === Map.prototype;
  const hasFields = !isCollection && prototype !== Date.prototype && !typedArrayNames.has(prototype);
  if (hasFields) classIdFor(prototype);
  const [usual, , extraKeys] = extrasTest(prototype)(value as never) ? splitExtras(value) : [value, [], []];
  for (const key of [...(hasFields ? Object.keys(usual) : []), ...extraKeys]) {
    yield [stepTo(key), isLocalSymbol(key) ? LOCAL_KEY : Reflect.get(value, key)];
  }
  let index = 0;
  for (const item of isCollection ? (usual as Iterable<unknown>) : []) {
    if (typeof item === "object" || typeof item === "function" || typeof item === "symbol") {
      yield [Array.isArray(value) ? `[${index}]` : `<entry ${index}>`, item];
    }
    index++;
  }
}

/** Throws an error that names the path to the first value that cannot be encoded. Slow, so only asked on suspicion. */
export function assertSupported(values: readonly unknown[], root: string, trustsConstants = true): void {
  const path = [root];
  const ancestors = new Set<object>();
  const refuse = (problem: string, advice = SUPPORTED): never => {
    const shown = path.length > 12 ? [...path.slice(0, 12), "…"] : path;
    throw new UnsupportedValueError(`${shown.join("")} ${problem}. ${advice}`);
  };
  const visit = (value: unknown): void => {
    if (value === LOCAL_KEY) refuse("has a symbol for its key, which no other thread has", SHARE_THE_KEY);
    if (typeof value === "function") refuse("is a function");
    if (isLocalSymbol(value))
      refuse("is a symbol that no other thread has", "Make it with Symbol.for, or use a string.");
    if (typeof value !== "object" || value === null || (trustsConstants && isConstant(value))) return;
    if (ancestors.has(value)) refuse("refers back to a value that contains it", "Records cannot be circular.");
    if (path.length > MAX_DEPTH) refuse(`is nested more than ${MAX_DEPTH} levels deep`, "Flatten it into an array.");
    let parts: [string, unknown][] = [];
    try {
      parts = [...partsOf(value)];
    } catch (error) {
      const advice = `${error instanceof Error ? error.message : error}\n${SUPPORTED}`;
      refuse(`is an instance of ${value.constructor?.name || "an unnamed class"}`, advice);
    }
    ancestors.add(value);
    for (const [step, part] of parts) {
      path.push(step);
      visit(part);
      path.pop();
    }
    ancestors.delete(value);
  };
  for (const value of values) visit(value);
}
