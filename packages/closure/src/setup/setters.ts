import { UnshippableError } from "../errors.ts";
import { type Closure, isUserCode } from "../functions.ts";
import { isObject, knownOrigin, searchOrigin } from "../origins.ts";
import { conductOf } from "./conduct.ts";
import { COUNTER_NAME, journal, packageFolderOf, SETTER_NAME } from "./journal.ts";

function memberAt(value: unknown, path: readonly string[]): unknown {
  return path.reduce((holder, key) => (isObject(holder) ? Reflect.get(holder, key) : undefined), value);
}

/**
 * Refuses a function that replaces a setting which its package hides, as no thread could notice or undo that. It may
 * repeat a statement that the driver has run. A counter of ids is hidden in the same way.
 */
export function refuseSetters({ portable, values }: Closure): void {
  const code = portable.code.factory.replace(/\s+/g, "");
  for (const [i, { text, helperCalls }] of portable.captures.entries()) {
    for (const { path, from } of helperCalls) {
      const name = path.at(-1) ?? text;
      const isSetter = SETTER_NAME.test(name) && from.length > 0;
      const fn = isSetter || COUNTER_NAME.test(name) ? memberAt(values[i], path) : undefined;
      if (typeof fn !== "function" || isUserCode(fn)) continue;
      const origin = (isObject(values[i]) && knownOrigin(values[i])) || searchOrigin(fn);
      if (origin && !packageFolderOf(origin.ref?.module)) continue;
      const { setsVariable, setsMember, counts } = conductOf(fn);
      const call = `The function at ${portable.place} calls \`${[text, ...path].join(".")}\``;
      if (counts && COUNTER_NAME.test(name)) {
        const reason = `${call}, which counts in each thread by itself, so its ids would repeat`;
        throw new UnshippableError({ variable: text, reason, remedy: "Use zipWithUniqueId or crypto.randomUUID." });
      }
      if (!isSetter || (!setsVariable && !setsMember && !/^set(Default|Global)/.test(name))) continue;
      if (journal.some(({ ran, site }) => ran === fn && code.includes(site.statement))) continue;
      throw new UnshippableError({
        variable: text,
        reason: `${call}, which changes a package's settings. The driver would miss that, and only some later tasks would see it`,
        remedy:
          "Make that call on the driver before the operator, which repeats it in each thread, or in an executorLocal.",
      });
    }
  }
}
