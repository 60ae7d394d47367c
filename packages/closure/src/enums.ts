import { types } from "node:util";
import { holdConstants } from "@hibana/records";
import { cached, orElse } from "@hibana/runtime";
import { instrumentation } from "./instrumentation.ts";
import { isObject, knownOrigin } from "./origins.ts";

const holders = new WeakMap<object, { readonly prototype: object }>();

function isUsersObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !types.isProxy(value) && !knownOrigin(value);
}

function isEnum(value: object): boolean {
  const members = Object.values(Object.getOwnPropertyDescriptors(value)).map((member) => member.value);
  const isPlain = Object.getPrototypeOf(value) === Object.prototype;
  return isPlain && members.every(isObject) && members.some((member) => typeof member === "object");
}

/** A marker, and the members of a plain object that serves as an enum, keep their identity as the statics of a class made for them. */
export function holdEnums(): void {
  for (const [site, read] of instrumentation.enums) {
    const value = orElse(read);
    // It may not be initialised yet.
    if (value === undefined) continue;
    instrumentation.enums.delete(site);
    const [name, , isMarker] = site.split(" ");
    if (!isUsersObject(value) || !(isMarker || isEnum(value))) continue;
    const holder = cached(holders, value, () => {
      const made = Object.defineProperty(Object.assign(class {}, { [name]: value }), "name", { value: name });
      instrumentation.declared.set(site, made);
      return made;
    });
    holdConstants(holder.prototype);
  }
}
