import { types } from "node:util";
import { holdConstants } from "@hibana/records";
import { cached, orElse } from "@hibana/runtime";
import { instrumentation } from "./instrumentation.ts";
import { isObject, knownOrigin } from "./origins.ts";

const holders = new WeakMap<object, { readonly prototype: object }>();

function isEnum(value: unknown): value is object {
  if (typeof value !== "object" || value === null || types.isProxy(value) || knownOrigin(value)) return false;
  const members = Object.values(Object.getOwnPropertyDescriptors(value)).map((member) => member.value);
  const isPlain = Object.getPrototypeOf(value) === Object.prototype;
  return isPlain && members.every(isObject) && members.some((member) => typeof member === "object");
}

/** The members of a plain object that serves as an enum keep their identity as the statics of a class made for them. */
export function holdEnums(): void {
  for (const [site, read] of instrumentation.enums) {
    const value = orElse(read);
    // It may not be initialised yet.
    if (value === undefined) continue;
    instrumentation.enums.delete(site);
    if (!isEnum(value)) continue;
    const [name] = site.split(" ");
    const holder = cached(holders, value, () => {
      const made = Object.defineProperty(Object.assign(class {}, { [name]: value }), "name", { value: name });
      instrumentation.declared.set(site, made);
      return made;
    });
    holdConstants(holder.prototype);
  }
}
