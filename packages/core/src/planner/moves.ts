import type { Layout, Moves } from "@hibana/task";
import { mapConditions } from "./callbacks/paths.ts";
import { formulaOf, isPrimitive, optionsOf, type Term } from "./callbacks/terms.ts";
import type { Flow } from "./flows.ts";

/** Whether a value could be put in a column and taken out again, with nothing changed. */
function isData({ value }: { value: Term }): boolean {
  if (value.is === "constant") return isPrimitive(value.value);
  return value.is === "input" || (value.is === "computed" && value.type !== undefined);
}

function layoutOf(term: Term): Layout | undefined {
  if (term.is === "tuple" && term.items.length > 0) {
    const items = term.items.map(layoutOf);
    return items.includes(undefined) ? undefined : { items: items as Layout[] };
  }
  if (term.is === "object" && term.entries.length > 0 && term.entries.every((entry) => "name" in entry)) {
    // An object puts the names in the order that the literal does.
    const fields = Object.fromEntries(term.entries.map(({ name, value }) => [name, layoutOf(value)]));
    const items = Object.values(fields);
    return items.includes(undefined) ? undefined : { names: Object.keys(fields), items: items as Layout[] };
  }
  return formulaOf(term) ?? (optionsOf(term).every(isData) ? "computed" : undefined);
}

/** How a step could work on columns, if it can. */
export function movesOf({ result, rows, callback }: Flow, isFilter: boolean): Moves | undefined {
  const layout = rows && layoutOf(result);
  if (!layout) return undefined;
  const hazards = mapConditions(rows.hazards, (condition) => ({ ...condition, path: condition.path.slice(1) }));
  return { layout, hazards, test: isFilter && callback ? (formulaOf(callback.result) ?? "computed") : undefined };
}
