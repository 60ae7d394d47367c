import { cached } from "@hibana/runtime";
import { UnshippableError } from "./errors.ts";
import type { Closure } from "./functions.ts";
import { isObject } from "./origins.ts";

interface Copies {
  /** Whether a record that was this object would be another by the time that a task compares them. */
  isCopied(value: unknown): boolean;
  closureOf(fn: unknown): Closure | undefined;
}

function ownValue(holder: unknown, key: string): unknown {
  return isObject(holder) ? Object.getOwnPropertyDescriptor(holder, key)?.value : undefined;
}

/** Whether it is a collection with members, all of which pass. A map's members are its keys. */
function holdsOnly(collection: unknown, passes: (member: unknown) => boolean): boolean {
  if (Array.isArray(collection)) return collection.length > 0 && collection.every(passes);
  const isKeyed = collection instanceof Set || collection instanceof Map;
  return isKeyed && collection.size > 0 && collection.keys().every(passes);
}

/** A callback's argument is never the very object that it captured, nor is it when handed on to a helper. */
export function refuseIdentityTests(callback: Closure, { isCopied, closureOf }: Copies): void {
  const visited = new Map<Closure, Set<number | undefined>>();
  /** With no `position`, every argument is a record. */
  function visit(closure: Closure, position?: number): void {
    const positions = cached(visited, closure, () => new Set());
    if (positions.has(position)) return;
    positions.add(position);
    const isRecord = (argument: number | undefined): boolean =>
      argument !== undefined && (position ?? argument) === argument;
    const { portable, values } = closure;
    portable.captures.forEach(({ text, identityTests, helperCalls }, i) => {
      for (const { argument, path, ofMembers } of identityTests) {
        const target = path.reduce(ownValue, values[i]);
        if (!isRecord(argument) || !isCopied(target) || (ofMembers && !holdsOnly(target, isCopied))) continue;
        const what = `${ofMembers ? "the objects in" : "the object"} \`${[text, ...path].join(".")}\``;
        throw new UnshippableError({
          variable: text,
          reason: `The function at ${portable.place} compares its argument with ${what} by identity, but a task has its own copies, so they would never match`,
          remedy: ofMembers
            ? "Keep ids or strings in the collection, or use join, which compares keys by structure."
            : "Compare a field, or use a string, null, a Symbol or a class's static member as the marker.",
        });
      }
      for (const { path, from } of helperCalls) {
        const helper = from.some(isRecord) ? closureOf(path.reduce(ownValue, values[i])) : undefined;
        if (helper) for (const [inner, argument] of from.entries()) if (isRecord(argument)) visit(helper, inner);
      }
    });
  }
  visit(callback);
}
