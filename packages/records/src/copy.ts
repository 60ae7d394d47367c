import { cached } from "@hibana/runtime";
import { classIdFor, classRegistry, defineField, isMatch } from "./classes.ts";
import { addExtra, arrayHasExtras, extrasTest, objectHasExtras, splitExtras } from "./column/extras.ts";
import { copyTypedArray, typedArrayNames } from "./column/typed-arrays.ts";
import { assertSupported } from "./column/unsupported.ts";
import { isConstant, mayBeConstant } from "./constants.ts";
import { nanosOf, preciseDate } from "./precise-date.ts";
import { isNative, valueTypeOf } from "./types/registry.ts";

const SUSPECT_DEPTH = 64;

/** A deep copy of a record, so that a function may change it without changing anything else. */
export function copyValue<Value>(value: Value): Value {
  return typeof value === "object" && value !== null ? (copy(value, 0, true) as Value) : value;
}

/** The same for a value that may stay inside its stage. What could not be stored is left as it is, not refused. */
export function detachValue<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null) return value;
  try {
    return copy(value, 0, false) as Value;
  } catch (error) {
    if (error !== TOO_DEEP) throw error;
    return copyGraph(value) as Value;
  }
}

const TOO_DEEP = new RangeError("The value is circular or very deep");
const rebuildable = new WeakMap<object, boolean>();

function isRebuildable(prototype: object | null): boolean {
  return prototype === null || cached(rebuildable, prototype, () => classRegistry.isByFields(prototype));
}

function areNumbers(items: readonly unknown[]): boolean {
  for (let i = 0; i < items.length; i++) if (typeof items[i] !== "number") return false;
  return items.length > 0;
}

/** V8 boxes the numbers of an array that passes through code for all arrays, and then each sum into it allocates. */
function copyNumbers(numbers: readonly number[]): number[] {
  const copied = new Array<number>(numbers.length);
  for (let i = 0; i < numbers.length; i++) copied[i] = numbers[i];
  return copied;
}

function copy(value: unknown, depth: number, isStrict: boolean): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (depth === SUSPECT_DEPTH) {
    if (!isStrict) throw TOO_DEEP;
    assertSupported([value], "record…");
  }
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Array.prototype && !isMatch(value as unknown[]) && !arrayHasExtras(value as unknown[])) {
    if (areNumbers(value as unknown[])) return copyNumbers(value as number[]);
    const items = (value as unknown[]).slice();
    for (let i = 0; i < items.length; i++) {
      if (typeof items[i] === "object") items[i] = copy(items[i], depth + 1, isStrict);
    }
    return items;
  }
  if (mayBeConstant(prototype) && isConstant(value)) return value;
  if (prototype === Object.prototype && !objectHasExtras(value)) {
    const plain: Record<string, unknown> = { ...value };
    for (const name in plain) if (typeof plain[name] === "object") plain[name] = copy(plain[name], depth + 1, isStrict);
    return plain;
  }
  const [shell, fill] = shellOf(value, isStrict);
  fill?.((part) => copy(part, depth + 1, isStrict));
  return shell;
}

type Fill = (copyPart: (part: unknown) => unknown) => void;

/** A new object of the same kind, and how to give it copies of the parts. */
function shellOf(value: object, isStrict: boolean): [shell: object, fill?: Fill] {
  const prototype = Object.getPrototypeOf(value);
  const type = valueTypeOf(prototype);
  if (type?.isImmutable) return [value];
  if (type) {
    const [identity, detail] = type.split(value, undefined);
    return [type.join((isStrict ? copyValue : detachValue)(identity), detail, undefined)];
  }
  if (!isNative(prototype)) {
    if (isStrict) classIdFor(prototype);
    else if (!isRebuildable(prototype)) return [value];
  }
  if (!extrasTest(prototype)(value as never)) return usualShell(value, prototype);
  const [usual, extras, keys] = splitExtras(value);
  const [shell, fill] = usualShell(usual, prototype);
  const fillAll: Fill = (copyPart) => {
    fill?.(copyPart);
    for (const [i, [, flags, part]] of extras.entries()) addExtra(shell, keys[i], flags, copyPart(part));
  };
  return [shell, fillAll];
}

function usualShell(value: object, prototype: object | null): [shell: object, fill?: Fill] {
  if (value instanceof Date) return [preciseDate(value.getTime(), nanosOf(value))];
  const typedArray = typedArrayNames.get(prototype);
  if (typedArray) return [copyTypedArray(value as Uint8Array, typedArray)];
  const shell = Array.isArray(value)
    ? []
    : value instanceof Map
      ? new Map()
      : value instanceof Set
        ? new Set()
        : Object.create(prototype);
  const fill: Fill = (copyPart) => {
    if (value instanceof Map) for (const [key, item] of value) shell.set(copyPart(key), copyPart(item));
    else if (value instanceof Set) for (const item of value) shell.add(copyPart(item));
    else for (const name of Object.keys(value)) defineField(shell, name, copyPart(Reflect.get(value, name)));
  };
  return [shell, fill];
}

/** Keeps cycles and uses no stack, which is slower. */
function copyGraph(root: object): unknown {
  const copies = new Map<object, [shell: object, fill?: Fill]>();
  const copyPart = (part: unknown): unknown =>
    typeof part !== "object" || part === null || isConstant(part)
      ? part
      : cached(copies, part, () => shellOf(part, false))[0];
  const copied = copyPart(root);
  for (const [, fill] of copies.values()) fill?.(copyPart);
  return copied;
}
