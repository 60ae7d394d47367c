import { preview } from "@hibana/records";
import { type Condition, EACH, type Filter } from "@hibana/task";
import { ALWAYS, NEVER } from "./callbacks/conditions.ts";
import { mapConditions } from "./callbacks/paths.ts";
import { isIndex, isWhole, PAIR, type Use } from "./use.ts";
import { sourceUse } from "./wants.ts";

// A plan in words, for `explain` and the stage's page.

const MAX_LISTED = 40;

function listed(items: readonly string[]): string {
  const more = items.length > MAX_LISTED ? ` and ${items.length - MAX_LISTED} more` : "";
  return items.slice(0, MAX_LISTED).join(", ") + more;
}

function pathsIn(use: Use, prefix: string): string[] {
  const parts = isWhole(use) ? [] : [...use].filter(([name]) => name !== PAIR);
  if (parts.length === 0) return prefix ? [prefix] : [];
  return parts.flatMap(([name, inner]) => {
    if (!prefix && !isWhole(use) && use.has(PAIR) && isIndex(name))
      return pathsIn(inner, name === "0" ? "key" : "value");
    if (name === EACH || isIndex(name)) return pathsIn(inner, name === EACH ? `${prefix}[]` : `${prefix}[${name}]`);
    return pathsIn(inner, prefix ? `${prefix}.${name}` : name);
  });
}

export function fieldsNote(verb: string, use: Use): string {
  return isWhole(use) ? `${verb} every field (${use})` : `${verb} ${listed(pathsIn(use, "").sort()) || "no field"}`;
}

function conditionText(condition: Condition): string {
  const name = condition.path.join(".") || "the record";
  if (condition.is === "ofType") return `${name} is ${condition.not ? "not " : ""}${condition.types.join(" or ")}`;
  if (condition.is !== "oneOf") {
    const comparison = `${name} ${condition.is} ${preview(condition.value)}`;
    return condition.not ? `!(${comparison})` : comparison;
  }
  const values = condition.values.map(preview);
  if (values.length === 1) return `${name} ${condition.not ? "!==" : "==="} ${values[0]}`;
  return `${name} is ${condition.not ? "none" : "one"} of ${listed(values)}`;
}

function filterText(filter: Filter, isInner = false): string {
  if (!("of" in filter)) return conditionText(filter);
  if (filter === NEVER) return "false";
  const text = filter.of.map((part) => filterText(part, true)).join(filter.is === "and" ? " && " : " || ");
  return isInner ? `(${text})` : text;
}

export function sourceNotes(use: Use, filter: Filter | undefined, skipped: string | undefined): string[] {
  // That a record is an object goes without saying.
  const isObject = (condition: Condition): Filter =>
    condition.path.length > 0 || condition.is !== "ofType"
      ? condition
      : condition.types.includes("object") === !condition.not
        ? ALWAYS
        : NEVER;
  const shown = filter ? mapConditions(filter, isObject) : ALWAYS;
  return [
    fieldsNote("reads", sourceUse(use)),
    ...(shown === ALWAYS ? [] : [`may skip rows unless ${filterText(shown)}`]),
    ...(skipped ? [`skips ${skipped}`] : []),
  ];
}
