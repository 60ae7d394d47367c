import type { Choice, Filter, Layout, Moves, StepCall } from "@hibana/task";
import { mapConditions } from "./callbacks/paths.ts";
import { formulaOf, isPrimitive, optionsOf, type Term } from "./callbacks/terms.ts";
import type { Flow } from "./flows.ts";
import { PRESENCE, partOf, toDemand, type Use } from "./use.ts";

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
  if (term.is === "object" && term.entries.length > 0) {
    const spreads = term.entries.map((entry) => {
      const of = layoutOf("name" in entry ? entry.value : entry.spread);
      return (
        of &&
        ("name" in entry ? { of: { names: [entry.name], items: [of] }, except: [] } : { of, except: entry.except })
      );
    });
    return spreads.every((spread) => spread !== undefined) ? { spreads } : undefined;
  }
  return formulaOf(term) ?? (optionsOf(term).every(isData) ? "computed" : undefined);
}

const ofRecord = (filter: Filter): Filter =>
  mapConditions(filter, (condition) => ({ ...condition, path: condition.path.slice(1) }));

/** How a step could work on columns, if it can. */
export function movesOf({ result, rows, callback }: Flow, kind: StepCall["kind"]): Moves | undefined {
  if (!rows) return undefined;
  return {
    layout: kind.startsWith("flat") ? undefined : layoutOf(result),
    test: kind === "filter" && callback ? formulaOf(callback.result) : undefined,
    passes: ofRecord(rows.passes),
    hazards: ofRecord(rows.hazards),
  };
}

/** How a combine could keep its results in columns, if its function only picks among them. */
export function choiceOf({ picks, needs }: Flow, use: Use): Choice | undefined {
  if (!picks) return undefined;
  const [fields, reads] = [use, PRESENCE].map((of) => toDemand(partOf(partOf(needs(of), "0") as Use, "1") ?? PRESENCE));
  return { fields, reads, result: formulaOf(picks.result), hazards: ofRecord(picks.hazards) };
}
