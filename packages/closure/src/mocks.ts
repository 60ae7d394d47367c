// A test's mock functions keep their calls and their results in the test's process, out of a task's reach.
import { types } from "node:util";
import { Refusal, refusedCapture } from "./errors.ts";
import { isInstrumented } from "./instrumentation.ts";
import { isUnderVitest } from "./modules.ts";

export const MOCK = new Refusal(
  "a test's mock or spy",
  "Give the job a plain function in its place: as an argument, or from the factory of vi.mock.",
);

/** Vitest and `bun test` mark them as Jest does. */
export function isMock(value: unknown): boolean {
  return typeof value === "function" && !types.isProxy(value) && Reflect.get(value, "_isMockFunction") === true;
}

function ownValue(holder: object, name: string): unknown {
  return Object.getOwnPropertyDescriptor(holder, name)?.value;
}

/** A task has its own instance of a package, and would call the real member. */
export function refuseSpies(exported: object, members: readonly string[], variable: string, place: string): void {
  const spied = members.find((name) => isMock(ownValue(exported, name)));
  if (spied !== undefined) throw refusedCapture(place, variable, MOCK, `${variable}.${spied}`);
}

/** A task would call the real global, such as `fetch`. */
export function refuseStubbedGlobals(names: readonly string[], place: string): void {
  const isUnderTest = isUnderVitest() || process.env.NODE_ENV === "test";
  const stubbed = names.find((name) => {
    const value = ownValue(globalThis, name);
    return isMock(value) || (isUnderTest && typeof value === "function" && isInstrumented(value));
  });
  if (stubbed !== undefined) throw refusedCapture(place, stubbed, MOCK);
}
