import type { Node } from "@hibana/closure/transform/syntax";
import {
  type Constant,
  couldPass,
  EACH,
  type FieldPath,
  type Filter,
  type Formula,
  type ValueType,
} from "@hibana/task";
import { isWhole, itemUse, PAIR, PRESENCE, type Use } from "../use.ts";
import { ALWAYS, and, NEVER, negated, or, type Test } from "./conditions.ts";
import type { Scope } from "./scope.ts";

/** What an expression stands for, as far as that can be told without a record. */
export type Term =
  /** A part of the input, untouched. */
  | { readonly is: "input"; readonly path: FieldPath }
  /** A literal, or a captured value. */
  | { readonly is: "constant"; readonly value: unknown }
  | { readonly is: "object"; readonly entries: readonly Entry[] }
  | { readonly is: "tuple"; readonly items: readonly Term[] }
  /** Any number of items. */
  | { readonly is: "list"; readonly item: Term }
  | { readonly is: "either"; readonly options: readonly Option[] }
  | Closure
  | Computed;

export type Entry =
  { readonly name: string; readonly value: Term } | { readonly spread: Term; readonly except: readonly string[] };

export interface Option {
  readonly when: Filter;
  readonly value: Term;
  /** Set where it is taken only if it is truthy, or only if it is not. */
  readonly isTruthy?: boolean | undefined;
}

export type FunctionNode = Extract<Node, { params: unknown; generator: boolean }>;

export interface Closure {
  readonly is: "function";
  readonly node: FunctionNode;
  readonly scope: Scope;
}

/** Anything else. What it was made from has been noted as used. */
export interface Computed {
  readonly is: "computed";
  /** Set for a primitive. It holds unless a hazard that was noted for its operands does. */
  readonly type?: "number" | "string" | "boolean" | "primitive";
  readonly truthy?: Filter;
  readonly falsy?: Filter;
  /** It is `Number(…)` or `typeof …` of this. */
  readonly numberOf?: Term;
  readonly typeOf?: Term;
}

export const UNKNOWN: Term = { is: "computed" };
export const NUMBER: Term = { is: "computed", type: "number" };
export const STRING: Term = { is: "computed", type: "string" };
export const BOOLEAN: Term = { is: "computed", type: "boolean" };

export const constant = (value: unknown): Term => ({ is: "constant", value });
export const input = (...path: FieldPath): Term => ({ is: "input", path });
export const tuple = (...items: Term[]): Term => ({ is: "tuple", items });
export const list = (item: Term): Term => ({ is: "list", item });
export const test = (truthy: Filter, falsy: Filter): Term => ({ is: "computed", type: "boolean", truthy, falsy });

export const UNDEFINED: Term = constant(undefined);

export const isPrimitive = (value: unknown): boolean => Object(value) !== value && typeof value !== "symbol";

/** Formulas nest as often as a variable is used, so their size is bounded. */
const MAX_FORMULA_SIZE = 200;
const formulas = new WeakMap<Term, { readonly formula: Formula; readonly size: number }>();

/** How to compute a term from the first argument's parts alone, if that is known. */
export function formulaOf(term: Term): Formula | undefined {
  if (term.is === "input") return term.path.includes(EACH) ? undefined : { from: term.path.slice(1) };
  if (term.is === "constant") return isPrimitive(term.value) ? { constant: term.value as Constant } : undefined;
  return formulas.get(term)?.formula;
}

/** The term, known to be what `formula` gives with the operands for `$0`, `$1` and so on. */
export function exactly(term: Term, formula: string, operands: readonly (Term | Formula)[]): Term {
  const of = operands.map((operand) => ("is" in operand ? formulaOf(operand) : operand));
  const size = operands.reduce((sum, operand) => sum + (formulas.get(operand as Term)?.size ?? 1), 1);
  if ((term.is !== "computed" && term.is !== "either") || of.includes(undefined) || size > MAX_FORMULA_SIZE)
    return term;
  const own = { ...term };
  formulas.set(own, { formula: { formula, of: of as Formula[] }, size });
  return own;
}

export function optionsOf(term: Term): readonly Option[] {
  return term.is === "either" ? term.options : [{ when: ALWAYS, value: term }];
}

export function isSame(a: Term, b: Term): boolean {
  if (a.is === "constant" && b.is === "constant") return Object.is(a.value, b.value);
  if (a.is !== "input" || b.is !== "input") return a === b;
  return a.path.length === b.path.length && a.path.every((name, depth) => name === b.path[depth]);
}

/** One option is the term itself, unless `keepsGuard` says that there may be no value at all. */
export function choice(given: readonly Option[], keepsGuard = false): Term {
  if (given.length === 1 && given[0].when === ALWAYS) return given[0].value;
  const options: Option[] = [];
  for (const outer of given) {
    for (const { when, value, isTruthy = outer.isTruthy } of optionsOf(outer.value)) {
      const index = options.findIndex((option) => isSame(option.value, value) && option.isTruthy === isTruthy);
      const both = isTruthy === (outer.isTruthy ?? isTruthy) ? and(outer.when, when) : NEVER;
      if (index < 0) options.push({ when: both, value, isTruthy });
      else options[index] = { when: or(options[index].when, both), value, isTruthy };
    }
  }
  return options.length === 1 && !keepsGuard ? options[0].value : { is: "either", options };
}

export const anyOf = (...terms: Term[]): Term => choice(terms.map((value) => ({ when: ALWAYS, value })));

export function mapOptions(term: Term, each: (value: Term) => Term): Term {
  const options = optionsOf(term).map(({ when, value }) => ({ when, value: each(value) }));
  return choice(
    options,
    options.some(({ value }) => optionsOf(value).length === 0),
  );
}

/** The terms that may be a literal's field, latest first. `read` gives the field of something that was spread. */
export function fieldsNamed(entries: readonly Entry[], name: string, read: (spread: Term) => Term): Term[] {
  const found: Term[] = [];
  for (const entry of entries.toReversed()) {
    if ("name" in entry && entry.name === name) return [...found, entry.value];
    if ("spread" in entry && !entry.except.includes(name)) found.push(read(entry.spread));
  }
  return found;
}

/** Passes a use of a term on to the parts of the input, and the other leaves, that it is made of. */
export function trace(term: Term, use: Use | undefined, reach: (leaf: Term, use: Use) => void): void {
  if (use === undefined) return;
  const misfit = "a record of the wrong kind is shown in an error";
  if (term.is === "either") {
    for (const { value } of term.options) trace(value, use, reach);
  } else if (term.is === "tuple") {
    const isMisfit = !isWhole(use) && use.has(PAIR) && term.items.length !== 2;
    for (const [index, item] of term.items.entries()) trace(item, isMisfit ? misfit : itemUse(use, index), reach);
  } else if (term.is === "list") {
    trace(term.item, !isWhole(use) && use.has(PAIR) ? misfit : itemUse(use), reach);
  } else if (term.is !== "object") {
    reach(term, use);
  } else if (isWhole(use) || use.has(PAIR) || use.has(EACH)) {
    const why = isWhole(use) ? use : misfit;
    for (const entry of term.entries) trace("name" in entry ? entry.value : entry.spread, why, reach);
  } else {
    for (const [name, inner] of use) {
      const traceSpread = (spread: Term): Term => {
        trace(spread, new Map([[name, inner]]), reach);
        return UNKNOWN;
      };
      for (const field of fieldsNamed(term.entries, name, traceSpread)) trace(field, inner ?? PRESENCE, reach);
    }
  }
}

export function isConstant(value: unknown): value is Constant {
  const isDate = value instanceof Date && value.constructor === Date && Reflect.ownKeys(value).length === 0;
  return isDate || isPrimitive(value);
}

export const ofType = (...types: ValueType[]): Test => ({ is: "ofType", types });
export const NULLISH: Test = ofType("null", "undefined");

/** `Number(x)` compares with a number as `x` does, unless `x` is a bigint that it rounds. */
function whenNumber(operand: Term, condition: Test): Filter {
  const isExact = (value: Constant): boolean => typeof value === "number" && Math.abs(value) < 2 ** 53;
  if ("value" in condition) return isExact(condition.value) ? when(operand, condition) : ALWAYS;
  if (condition.is !== "oneOf" || condition.not || !condition.values.every(isExact)) return ALWAYS;
  const equals = (value: Constant): Filter =>
    and(when(operand, { is: ">=", value }), when(operand, { is: "<=", value }));
  return or(...condition.values.map(equals));
}

/** The rows for which a term could meet a condition. */
export function when(term: Term, condition: Test): Filter {
  const ifType = (type: ValueType): Filter =>
    condition.is !== "ofType" || condition.types.includes(type) !== Boolean(condition.not) ? ALWAYS : NEVER;
  switch (term.is) {
    case "input":
      return term.path.includes(EACH) ? ALWAYS : { ...condition, path: term.path };
    case "either":
      return or(...term.options.map((option) => and(option.when, when(option.value, condition))));
    case "constant": {
      const { value } = term;
      if (!isConstant(value)) return ifType("object");
      return couldPass({ ...condition, path: [] }, () => ({ values: [value] })) ? ALWAYS : NEVER;
    }
    case "computed":
      if (term.numberOf && condition.is !== "ofType") return whenNumber(term.numberOf, condition);
      if (term.type === "primitive") return or(ifType("number"), ifType("string"));
      return term.type ? ifType(term.type) : ALWAYS;
    // `slice` makes a list of a string too.
    case "list":
      return or(ifType("object"), ifType("string"));
    default:
      return ifType("object");
  }
}

const FALSY: Test = { is: "oneOf", values: [false, 0, 0n, "", null, undefined] };

export function whenTruthy(term: Term, wanted = true): Filter {
  switch (term.is) {
    case "either":
      return or(
        ...term.options.map(({ when, value, isTruthy }) =>
          isTruthy === undefined ? and(when, whenTruthy(value, wanted)) : isTruthy === wanted ? when : NEVER,
        ),
      );
    case "computed":
      return (wanted ? term.truthy : term.falsy) ?? ALWAYS;
    case "constant":
      return Boolean(term.value) === wanted ? ALWAYS : NEVER;
    // No list of values can hold `NaN`.
    default:
      return wanted ? when(term, negated(FALSY)) : or(when(term, FALSY), when(term, ofType("number")));
  }
}
