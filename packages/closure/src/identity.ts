import { types } from "node:util";
import { cached } from "@hibana/runtime";
import { UnshippableError } from "./errors.ts";
import type { Closure } from "./functions.ts";
import { isObject } from "./origins.ts";
import type { Handover, IdentityTest } from "./transform/identity.ts";

/** In a path, whichever member of a collection or an object. */
export const ANY_MEMBER = "*";
/** In a path, what a function gives. */
export const RESULT = "()";
const MAX_CALLS = 8;

export interface Copies {
  /** Whether a record that was this object would be another by the time that a task compares them. */
  isCopied(value: unknown): boolean;
  closureOf(fn: unknown): Closure | undefined;
}

/** Its own or an inherited one. No getter or trap runs. */
function memberOf(holder: unknown, key: string): unknown {
  if (!isObject(holder) || types.isProxy(holder)) return undefined;
  const property = Object.getOwnPropertyDescriptor(holder, key);
  return property ? property.value : memberOf(Object.getPrototypeOf(holder), key);
}

/** Whether it is a collection with members, all of which pass. A map's members are its keys. */
function holdsOnly(collection: unknown, passes: (member: unknown) => boolean): boolean {
  if (Array.isArray(collection)) return collection.length > 0 && collection.every(passes);
  const isKeyed = collection instanceof Set || collection instanceof Map;
  return isKeyed && collection.size > 0 && collection.keys().every(passes);
}

/** Whether the path leads to something, and only to what passes. */
function leadsOnlyTo(
  value: unknown,
  path: readonly string[],
  passes: (value: unknown) => boolean,
  copies: Copies,
  calls = 0,
): boolean {
  if (path.length === 0) return passes(value);
  const rest = path.slice(1);
  if (path[0] === RESULT) {
    const helper = calls < MAX_CALLS ? copies.closureOf(value) : undefined;
    return !!helper?.portable.captures.some(({ returns }, i) =>
      returns.some((result) => leadsOnlyTo(helper.values[i], [...result, ...rest], passes, copies, calls + 1)),
    );
  }
  if (path[0] !== ANY_MEMBER) return leadsOnlyTo(memberOf(value, path[0]), rest, passes, copies, calls);
  if (typeof value !== "object" || value === null || value instanceof Map || ArrayBuffer.isView(value)) return false;
  const isList = Array.isArray(value) || value instanceof Set;
  const members = isList ? value : Object.keys(value).map((key) => memberOf(value, key));
  return holdsOnly(members, (member) => leadsOnlyTo(member, rest, passes, copies, calls));
}

/** Whether a function or class may compare one of the objects that pass the test, itself or as a collection's member. */
export function comparesAny(fn: object, { portable, values }: Closure, copies: Copies): boolean {
  const isOrHolds = (value: unknown): boolean => copies.isCopied(value) || holdsOnly(value, copies.isCopied);
  const reaches = (value: unknown, paths: readonly (readonly string[])[]): boolean =>
    paths.some((path) => leadsOnlyTo(value, path, isOrHolds, copies));
  return (
    reaches(fn, portable.comparedStatics) || portable.captures.some(({ compared }, i) => reaches(values[i], compared))
  );
}

export interface FutileTest {
  readonly place: string;
  readonly variable: string;
  /** What the argument is compared with. */
  readonly what: string;
  readonly remedy: string;
}

/** A callback's argument is never the very object that it captured, nor is it when handed on to a helper. */
export function futileTestIn(callback: Closure, copies: Copies): FutileTest | undefined {
  const { isCopied, closureOf } = copies;
  const visited = new Map<Closure, Set<number | undefined>>();
  /** With no `position`, every argument is a record. */
  function* visit(closure: Closure, position?: number): Generator<FutileTest> {
    const { portable, values } = closure;
    const positions = cached(visited, closure, () => new Set());
    if (positions.has(position)) return;
    positions.add(position);
    const isRecord = (argument: number | undefined): boolean =>
      argument !== undefined && (position ?? argument) === argument;
    function testsInHelper({ callee, position, path, from, resultTests }: Handover): IdentityTest[] {
      if (!from.some(isRecord) && resultTests.length === 0) return [];
      const holder = values[portable.captures.findIndex(({ text }) => text === callee[0])];
      const uses = closureOf(callee.slice(1).reduce(memberOf, holder))?.portable.parameters[position];
      const inside = uses?.identityTests.map((test) => ({ ...test, argument: from[test.argument] as number })) ?? [];
      const onResult = (uses?.returns ?? []).flatMap((result) =>
        resultTests.map((test) => ({ ...test, path: [...result, ...test.path] })),
      );
      return [...inside, ...onResult].map((test) => ({ ...test, path: [...path, ...test.path] }));
    }
    for (const [i, { text, identityTests, helperCalls, handovers }] of portable.captures.entries()) {
      for (const { argument, path, ofMembers } of [...identityTests, ...handovers.flatMap(testsInHelper)]) {
        const isFutile = (target: unknown): boolean => isCopied(target) && (!ofMembers || holdsOnly(target, isCopied));
        if (!isRecord(argument) || !leadsOnlyTo(values[i], path, isFutile, copies)) continue;
        yield {
          place: portable.place,
          variable: text,
          what: `${ofMembers ? "the objects in" : "the object"} \`${[text, ...path].join(".").replaceAll(".*", "[…]").replaceAll(".()", "()")}\``,
          remedy: ofMembers
            ? "Keep ids or strings in the collection, or use join, which compares keys by structure."
            : "Compare a field, or use a string, null, a Symbol or a class's static member as the marker.",
        };
      }
      for (const { path, from } of helperCalls) {
        const helper = from.some(isRecord) ? closureOf(path.reduce(memberOf, values[i])) : undefined;
        if (helper) for (const [inner, argument] of from.entries()) if (isRecord(argument)) yield* visit(helper, inner);
      }
    }
  }
  return visit(callback).next().value;
}

export function refuseIdentityTests(callback: Closure, copies: Copies): void {
  const test = futileTestIn(callback, copies);
  if (!test) return;
  const reason = `The function at ${test.place} compares its argument with ${test.what} by identity, but a task has its own copies, so they would never match`;
  throw new UnshippableError({ variable: test.variable, reason, remedy: test.remedy });
}

/** By prototype, the test that a class's methods make on the instance's own fields, which storing it would break. */
export const ownTests = new WeakMap<object, FutileTest>();

export function assertStorable(prototype: object): void {
  for (let link = prototype; link; link = Object.getPrototypeOf(link)) {
    const test = ownTests.get(link);
    if (!test) continue;
    const reason = `The code at ${test.place} compares a record or its field with ${test.what} by identity, but a stored record holds a copy, so they would never match`;
    throw new UnshippableError({ variable: test.variable, reason, remedy: test.remedy });
  }
}
