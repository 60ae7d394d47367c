import type { FieldPath } from "./demand.ts";

/** What `typeof` says, but for `null` and a `Date`. */
export type ValueType = "undefined" | "null" | "boolean" | "number" | "bigint" | "string" | "date" | "object";

export type Constant = undefined | null | boolean | number | bigint | string | Date;

/**
 * The rows that a job could notice, with JavaScript's meaning. Any other row may be skipped, and need not be, since the
 * user's own filter still runs. A path through a missing value gives `undefined`, as with `?.`.
 */
export type Filter =
  /** With no parts, `and` holds for every row and `or` for none. */
  { readonly is: "and" | "or"; readonly of: readonly Filter[] } | Condition;

export type Condition = { readonly path: FieldPath; readonly not?: boolean } & (
  | { readonly is: "<" | "<=" | ">" | ">="; readonly value: Constant }
  /** By `===`. */
  | { readonly is: "oneOf"; readonly values: readonly Constant[] }
  | { readonly is: "ofType"; readonly types: readonly ValueType[] }
);

/** What is known of a field's values in some rows, as a program would get them. */
export type ColumnFacts =
  /** Each is one of these. */
  | { readonly values: readonly Constant[] }
  | {
      /** That of every value but `null`. */
      readonly type: ValueType;
      readonly mayBeNull: boolean;
      /** Leave it out if unknown: statistics of floats do not count `NaN`, nor do those of dates an invalid one. */
      readonly mayBeNaN?: boolean | undefined;
      /** Bounds, which need not be attained. Those of strings may be in the order of UTF-8 or of UTF-16. */
      readonly min?: Constant;
      readonly max?: Constant;
    };

/** Gives `undefined` where nothing is known. */
export type DescribeColumn = (path: FieldPath) => ColumnFacts | undefined;

export function typeOfValue(value: unknown): ValueType {
  if (value === null) return "null";
  if (value instanceof Date) return "date";
  const type = typeof value;
  return type === "function" || type === "symbol" ? "object" : type;
}

function holds(condition: Condition, value: Constant): boolean {
  if (condition.is === "oneOf") return condition.values.some((one) => one === value);
  if (condition.is === "ofType") return condition.types.includes(typeOfValue(value));
  const [a, b] = [value, condition.value] as number[];
  return condition.is === "<" ? a < b : condition.is === "<=" ? a <= b : condition.is === ">" ? a > b : a >= b;
}

/** Whether comparing with the constant follows the order that the bounds are in. */
function isOrdered(type: ValueType, constant: Constant): boolean {
  // Below the surrogates, a unit compares with any other character as its bytes do.
  if (type === "string") return typeof constant === "string" && !/[\ud800-\uffff]/.test(constant);
  if (type === "date") return typeof constant !== "string";
  return type === "number" || type === "bigint" || type === "boolean";
}

const isBound = (bound: Constant): boolean => bound !== undefined && bound !== null && !Number.isNaN(bound.valueOf());

function couldHold(condition: Condition, facts: ColumnFacts | undefined): boolean {
  if (!facts) return true;
  const wanted = !condition.not;
  const passes = (value: Constant): boolean => holds(condition, value) === wanted;
  if ("values" in facts) return facts.values.some(passes);
  const { type, min, max, mayBeNull, mayBeNaN = true } = facts;
  if (mayBeNull && passes(null)) return true;
  if (condition.is === "ofType") return condition.types.includes(type) === wanted;
  if (mayBeNaN && (type === "number" || type === "date") && !wanted) return true;
  if (condition.is === "oneOf") {
    if (!wanted) return !(type !== "date" && isBound(min) && min === max && holds(condition, min));
    const isOutside = (value: Constant): boolean =>
      (isBound(min) && (value as number) < (min as number)) || (isBound(max) && (value as number) > (max as number));
    return condition.values.some((one) => typeOfValue(one) === type && !(isOrdered(type, one) && isOutside(one)));
  }
  if (!isOrdered(type, condition.value)) return true;
  const likeliest = condition.is.startsWith("<") === wanted ? min : max;
  return !isBound(likeliest) || passes(likeliest);
}

/** False only if no row of which these facts hold could pass. */
export function couldPass(filter: Filter | undefined, describe: DescribeColumn): boolean {
  if (!filter) return true;
  if (!("of" in filter)) return couldHold(filter, describe(filter.path));
  const could = (part: Filter): boolean => couldPass(part, describe);
  return filter.is === "and" ? filter.of.every(could) : filter.of.some(could);
}
