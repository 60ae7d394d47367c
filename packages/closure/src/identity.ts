import { types } from "node:util";
import { cached } from "@hibana/runtime";
import { UnshippableError } from "./errors.ts";
import type { Closure } from "./functions.ts";
import { testsInLibrary } from "./library-tests.ts";
import { isObject } from "./origins.ts";
import type { ArgumentUses, Handover, IdentityTest } from "./transform/identity.ts";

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

/** A value that a function has besides its arguments, and what the function does with it. */
interface Held extends ArgumentUses {
  readonly text: string;
  readonly value: unknown;
}

function heldBy({ portable, values }: Closure, receiver: unknown): Held[] {
  const captures = portable.captures.map((capture, i) => ({ ...capture, value: values[i] }));
  return receiver === undefined ? captures : [...captures, { ...portable.receiver, text: "this", value: receiver }];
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
  holder?: unknown,
): boolean {
  if (path.length === 0) return passes(value);
  const rest = path.slice(1);
  if (path[0] === RESULT) {
    const helper = calls < MAX_CALLS ? copies.closureOf(value) : undefined;
    return (
      !!helper &&
      heldBy(helper, holder).some(({ returns, value }) =>
        returns.some((result) => leadsOnlyTo(value, [...result, ...rest], passes, copies, calls + 1)),
      )
    );
  }
  if (path[0] !== ANY_MEMBER) return leadsOnlyTo(memberOf(value, path[0]), rest, passes, copies, calls, value);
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

/** What a test on a list is to one of its members. */
function onListed({ argument, path, ofMembers }: IdentityTest): IdentityTest[] {
  if (path[0] === ANY_MEMBER) return [{ argument, path: path.slice(1), ofMembers }];
  return ofMembers && path.length === 0 ? [{ argument, path, ofMembers: false }] : [];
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
  const visited = new Map<Closure, Map<unknown, Set<number | undefined>>>();
  /** With no `position`, every argument is a record. */
  function* visit(closure: Closure, position?: number, receiver?: unknown): Generator<FutileTest> {
    const receivers = cached(visited, closure, () => new Map<unknown, Set<number | undefined>>());
    const positions = cached(receivers, receiver, () => new Set());
    if (positions.has(position)) return;
    positions.add(position);
    const held = heldBy(closure, receiver);
    const isRecord = (argument: number | undefined): boolean =>
      argument !== undefined && (position ?? argument) === argument;
    function testsInHelper(handover: Handover): IdentityTest[] {
      const { callee, position, path, from, resultTests } = handover;
      if (!from.some(isRecord) && resultTests.length === 0) return [];
      const holder = held.find(({ text }) => text === callee[0])?.value;
      const uses = closureOf(callee.slice(1).reduce(memberOf, holder))?.portable.parameters[position];
      const onArgument = uses?.identityTests ?? testsInLibrary(holder, handover);
      const tests = handover.isListed ? onArgument.flatMap(onListed) : onArgument;
      const inside = tests.map((test) => ({ ...test, argument: from[test.argument] as number }));
      const onResult = (uses?.returns ?? []).flatMap((result) =>
        resultTests.map((test) => ({ ...test, path: [...result, ...test.path] })),
      );
      return [...inside, ...onResult].map((test) => ({ ...test, path: [...path, ...test.path] }));
    }
    for (const { text, value, identityTests, helperCalls, handovers } of held) {
      for (const { argument, path, ofMembers } of [...identityTests, ...handovers.flatMap(testsInHelper)]) {
        const isFutile = (target: unknown): boolean => isCopied(target) && (!ofMembers || holdsOnly(target, isCopied));
        if (!isRecord(argument) || !leadsOnlyTo(value, path, isFutile, copies)) continue;
        yield {
          place: closure.portable.place,
          variable: text,
          what: `${ofMembers ? "the objects in" : "the object"} \`${[text, ...path].join(".").replaceAll(".*", "[…]").replaceAll(".()", "()")}\``,
          remedy: ofMembers
            ? "Keep ids or strings in the collection, or use join, which compares keys by structure."
            : "Compare a field, or use a string, null, a Symbol or a class's static member as the marker.",
        };
      }
      for (const { path, from } of helperCalls) {
        const helper = from.some(isRecord) ? closureOf(path.reduce(memberOf, value)) : undefined;
        if (!helper) continue;
        const holder = path.length > 0 ? path.slice(0, -1).reduce(memberOf, value) : undefined;
        for (const [inner, argument] of from.entries()) if (isRecord(argument)) yield* visit(helper, inner, holder);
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
