import { isDeepStrictEqual, types } from "node:util";
import { orElse } from "@hibana/runtime";
import { UnshippableError } from "../errors.ts";
import { isObject } from "../origins.ts";

export type Setting = readonly [holder: object, key: string];

const SET_IT_FIRST =
  "Make that change on the driver before the operator, which repeats it in each thread, or undo it before the function returns.";

function ownProperties(holder: unknown): [string, PropertyDescriptor][] {
  const isListed = isObject(holder) && !types.isProxy(holder) && !ArrayBuffer.isView(holder) && !Array.isArray(holder);
  return isListed ? Object.entries(Object.getOwnPropertyDescriptors(holder)) : [];
}

/** The settings that code may change by writing these names, on a package's values or their members. */
export function settingsAmong(values: readonly unknown[], names: ReadonlySet<string>): Setting[] {
  if (names.size === 0) return [];
  const holders = values.flatMap((value) => [value, ...ownProperties(value).map(([, member]) => member.value)]);
  return [...new Set(holders)].flatMap((holder) =>
    ownProperties(holder).flatMap(([key, { value, writable, set }]): Setting[] => {
      // An instance may keep count of its own work, so only a class is watched whole.
      const isWritten = names.has(key) || (names.has("*") && typeof holder === "function");
      return isWritten && (set || (writable && !isObject(value))) ? [[holder as object, key]] : [];
    }),
  );
}

/** What the running task found each setting to be. */
const guarded = new Map<Setting, unknown>();

const read = ([holder, key]: Setting): unknown => orElse(() => Reflect.get(holder, key));

export function guardSettings(settings: readonly Setting[]): void {
  for (const setting of settings) if (!guarded.has(setting)) guarded.set(setting, read(setting));
}

/** An `executorLocal` has started, and is meant to set its thread up. */
export function acceptSettings(): void {
  for (const setting of guarded.keys()) guarded.set(setting, read(setting));
}

/** Undoes what the task did to packages' settings, which other tasks share. Gives the error for that, if it did any. */
export function restoreSettings(): UnshippableError | undefined {
  if (guarded.size === 0) return undefined;
  const changed = [...guarded].filter(([setting, before]) => !isDeepStrictEqual(read(setting), before));
  guarded.clear();
  for (const [[holder, key], before] of changed.toReversed()) orElse(() => Reflect.set(holder, key, before));
  if (changed.length === 0) return undefined;
  const [[[, variable]]] = changed;
  const reason = `A task changed a package's setting \`${variable}\`, which the driver would miss and only some later tasks would see`;
  return new UnshippableError({ variable, reason, remedy: SET_IT_FIRST });
}
