import { EACH, type FieldPath, type Filter } from "@hibana/task";
import { isIndex, PAIR } from "../use.ts";
import { ALWAYS, and, NEVER, or } from "./conditions.ts";
import {
  anyOf,
  constant,
  fieldsNamed,
  input,
  mapOptions,
  ofType,
  optionsOf,
  type Term,
  UNDEFINED,
  UNKNOWN,
  when,
} from "./terms.ts";

// Carries what is said of an operator's records back to its input.

/** Like `PAIR`, a field that only a literal array has. It lets a condition ask for what no file can vouch for. */
const ARRAY = "[array]";

function fieldAt(term: Term, name: string): Term {
  switch (term.is) {
    case "input":
      return input(...term.path, name);
    case "tuple":
      if (name === ARRAY || (name === PAIR && term.items.length === 2)) return constant(true);
      if (name === EACH) return anyOf(...term.items);
      return isIndex(name) ? (term.items[Number(name)] ?? UNDEFINED) : UNKNOWN;
    case "list":
      return name === EACH ? term.item : UNKNOWN;
    case "object": {
      if (name.startsWith("[") || name === "length" || name === "size") return UNKNOWN;
      const found = fieldsNamed(term.entries, name, (spread) => termAt(spread, [name]));
      return found.length > 0 ? anyOf(...found) : UNDEFINED;
    }
    default:
      return term.is === "constant" && (term.value === null || term.value === undefined) ? UNDEFINED : UNKNOWN;
  }
}

export function termAt(term: Term, path: FieldPath): Term {
  return path.reduce((holder, name) => mapOptions(holder, (option) => fieldAt(option, name)), term);
}

export const whenNoPair = (term: Term): Filter => when(termAt(term, [PAIR]), ofType("undefined"));
export const whenNoArray = (term: Term): Filter => when(termAt(term, [ARRAY]), ofType("undefined"));

/** The rows for which a term has any value: the items of an empty array have none. */
export const whenAny = (term: Term): Filter => or(NEVER, ...optionsOf(term).map((option) => option.when));

/** Replaces each condition of a filter. */
export function mapConditions(filter: Filter, each: (condition: Exclude<Filter, { of: unknown }>) => Filter): Filter {
  if (!("of" in filter)) return each(filter);
  const parts = filter.of.map((part) => mapConditions(part, each));
  return filter.is === "and" ? and(ALWAYS, ...parts) : or(...parts);
}

/** The rows of the input for which a term could pass a filter. */
export function whenPasses(term: Term, filter: Filter): Filter {
  return mapConditions(filter, ({ path, ...condition }) => when(termAt(term, path), condition));
}
