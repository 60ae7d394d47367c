import { type ColumnFacts, type Condition, type Constant, couldPass, type Filter, typeOfValue } from "@hibana/task";
import { quoteName, quoteText } from "../connection.ts";
import { type Column, type Conversions, type Type, valueTypeOf } from "../types.ts";

// A filter has JavaScript's meaning. Its SQL may let more rows through, as the user's own still runs, but never fewer.

export interface Filtered extends Conversions {
  readonly columns: readonly Column[];
  /** If not, the server may be unable to convert a constant, or order text otherwise than by code point. */
  readonly isUtf8: boolean;
}

type Operator = "<" | "<=" | ">" | ">=";

const OPPOSITE = { "<": ">=", "<=": ">", ">": "<=", ">=": "<" } as const;
const MAX_VALUES = 10_000;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const [FIRST_MILLIS, LAST_MILLIS] = [Date.parse("0001-01-01T00:00Z"), Date.parse("9999-12-31T00:00Z")];

function joinedBy(word: "AND" | "OR", parts: readonly string[]): string {
  const [neutral, decisive] = word === "AND" ? ["true", "false"] : ["false", "true"];
  const kept = parts.filter((part) => part !== neutral);
  if (kept.includes(decisive)) return decisive;
  return kept.length > 1 ? `(${kept.join(` ${word} `)})` : (kept[0] ?? neutral);
}

/** A constant that compares with the column in SQL as it does in JavaScript, if there is one. */
function literalOf({ kind, castFrom }: Type, value: Constant, isUtf8: boolean): string | undefined {
  if (typeof value === "string") {
    const isSafe = value.isWellFormed() && !value.includes("\0") && (isUtf8 || /^[ -~]*$/.test(value));
    const isText = kind === "text" || kind === "enum" || kind === "uuid";
    return isSafe && isText && !castFrom ? quoteText(value).trim() : undefined;
  }
  const isExact = typeof value === "bigint" || (typeof value === "number" && Math.abs(value) < 2 ** 53);
  if (!isExact || castFrom) return undefined;
  if (kind.startsWith("int")) return String(value);
  if (Math.abs(Number(value)) >= 2 ** 53) return undefined;
  return kind === "numeric" ? String(value) : kind.startsWith("float") ? `'${value}'::float8` : undefined;
}

/** A `Date` compares by its millisecond, whatever digits follow. */
function timeTest(name: string, is: Operator, value: Constant): string {
  const time = value instanceof Date || typeof value === "number" ? Number(value) : Number.NaN;
  const edge = is === "<" || is === ">=" ? Math.ceil(time) : Math.floor(time) + 1;
  if (!(edge >= FIRST_MILLIS && edge <= LAST_MILLIS)) return "true";
  return `${name} ${is.startsWith("<") ? "<" : ">="} '${new Date(edge).toISOString()}'`;
}

/** For the rows in which the column is not null. */
function valueTest(condition: Condition, column: Column, source: Filtered): string {
  const { type } = column;
  const name = quoteName(column.name);
  const valueType = valueTypeOf(type, source);
  if (condition.is === "ofType" || (valueType === "string" && /^(numeric|timestamp)/.test(type.kind))) return "true";
  // The server's NaN is above every number, and JavaScript's fails every comparison.
  const orNaN = (test: string): string =>
    condition.not && /^(float|numeric)/.test(type.kind) ? `(${test} OR ${name} = 'NaN')` : test;
  const asText = `${name}::text COLLATE "C"`;
  if (condition.is === "oneOf") {
    const values = condition.values.filter((value) => typeOfValue(value) === valueType);
    const literals = values.map((value) => literalOf(type, value, source.isUtf8));
    if (values.length === 0 || values.length > MAX_VALUES || literals.includes(undefined)) return "true";
    // As it stands, a column can use its index. Its collation may find more text equal, but not less.
    const isDirect = type.kind === "uuid" ? values.every((value) => UUID.test(String(value))) : type.kind !== "enum";
    const subject = valueType === "string" && (condition.not || !isDirect) ? asText : name;
    // A list is cast to its column's type, which would round it.
    const list = `${type.kind === "float4" ? `${name}::float8` : subject} ${condition.not ? "NOT IN" : "IN"}`;
    return `${list} (${literals.join(", ")})`;
  }
  const { value } = condition;
  const is = condition.not ? OPPOSITE[condition.is] : condition.is;
  if (valueType === "date") {
    const test = timeTest(name, is, value);
    return test === "true" ? test : `${test}::${type.kind === "date" ? "timestamp" : type.kind}`;
  }
  const literal = literalOf(type, value, source.isUtf8);
  // From the surrogates up, the order of UTF-16 is not that of code points.
  if (literal === undefined || (typeof value === "string" && /[\ud800-\uffff]/.test(value))) return "true";
  return orNaN(`${valueType === "string" ? asText : name} ${is} ${literal}`);
}

function conditionSql(condition: Condition, source: Filtered): string {
  const could = (facts: ColumnFacts, tested = condition): boolean => couldPass(tested, () => facts);
  const { path } = condition;
  if (path.length === 0) return String(could({ type: "object", mayBeNull: false }));
  const column = source.columns.find(({ name }) => name === path[0]);
  if (!column || path.length > 1) return "true";
  const name = quoteName(column.name);
  const facts = { type: valueTypeOf(column.type, source), mayBeNull: false };
  // IS NULL looks inside a composite.
  if (facts.type === "object" && column.type.kind === "composite") return "true";
  const test =
    facts.type === "boolean"
      ? joinedBy("OR", [
          could({ values: [true] }) ? name : "false",
          could({ values: [false] }) ? `NOT ${name}` : "false",
        ])
      : could(facts)
        ? valueTest(condition, column, source)
        : "false";
  if (could({ values: [null] })) return joinedBy("OR", [test, `${name} IS NULL`]);
  return test === "true" ? `${name} IS NOT NULL` : test;
}

export function filterSql(filter: Filter | undefined, source: Filtered): string {
  if (!filter) return "true";
  if (!("of" in filter)) return conditionSql(filter, source);
  const parts = filter.of.map((part) => filterSql(part, source));
  return joinedBy(filter.is === "and" ? "AND" : "OR", parts);
}
