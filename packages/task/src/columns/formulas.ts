import { type Column, Kind } from "@hibana/records";
import type { FieldPath } from "../plan/demand.ts";
import {
  type ColumnFacts,
  type Condition,
  type Constant,
  couldPass,
  type Filter,
  typeOfValue,
  type ValueType,
} from "../plan/filter.ts";
import type { Formula } from "../plan/moves.ts";
import { DAY } from "./days.ts";
import { fieldAt } from "./fields.ts";
import { isFormula, partAt, type Resolved } from "./layouts.ts";

// What the types of a batch's columns say of formulas.

type Operation = Extract<Formula, { formula: string }>;

const TYPES = new Map<Kind, ValueType>([
  [Kind.null, "null"],
  [Kind.undefined, "undefined"],
  [Kind.number, "number"],
  [Kind.bigint, "bigint"],
  [Kind.boolean, "boolean"],
  [Kind.string, "string"],
  [Kind.date, "date"],
  [Kind.preciseDate, "date"],
  [Kind.tuple, "object"],
  [Kind.object, "object"],
  [Kind.list, "object"],
]);

/** These make numbers of their operands, unless those are bigints. */
const ARITHMETIC = /^(\$0 ([-/%&|^]|\*\*?|<<|>>>?) \$1|[-+~] \$0|Math\..*|Number\(\$0\)|\$0\.getTime\(\))$/;
const ORDER = /^\$0 [<>]=? \$1$/;
const EQUALITY = /^\$0 [=!]== \$1$/;
const PART_OF_DAY = /^\$0\??\.getUTC(FullYear|Month|Date|Day)\(\)$/;
const ISO_TEXT = /^\$0\??\.toISOString\(\)$/;
const CUT = /^\$0\??\.(slice|substring)\(\$1,\$2\)$/;

/** The operands of which a formula gives one as it is, if it is of that sort. */
function choicesOf({ formula, of }: Operation): readonly Formula[] | undefined {
  return formula === "$0 ? $1 : $2" ? of.slice(1) : /^\$0( (&&|\|\||\?\?) \$1)?$/.test(formula) ? of : undefined;
}

/** The types that a part may have, in rows for which no hazard holds. Nothing if they are not known. */
function typesOf(root: Column, part: Resolved): ValueType[] | undefined {
  if (part === "computed") return undefined;
  if ("items" in part) return ["object"];
  if ("constant" in part) return [typeOfValue(part.constant)];
  if ("from" in part) {
    const { values, mayBeNull, mayBeUndefined } = fieldAt(root, part.from);
    const own = TYPES.get(values.kind);
    return own && [own, ...(mayBeNull ? ["null" as const] : []), ...(mayBeUndefined ? ["undefined" as const] : [])];
  }
  const choices = choicesOf(part)?.map((choice) => typesOf(root, choice));
  if (choices) return choices.includes(undefined) ? undefined : (choices.flat() as ValueType[]);
  if (ARITHMETIC.test(part.formula) || isSum(root, part)) return ["number"];
  return ["number", "string", "boolean", ...(part.formula.startsWith("$0?.") ? ["undefined" as const] : [])];
}

const isAmong = (root: Column, part: Resolved, types: RegExp): boolean =>
  typesOf(root, part)?.every((type) => types.test(type)) ?? false;

const isSum = (root: Column, { formula, of }: Operation): boolean =>
  formula === "$0 + $1" && of.every((operand) => isAmong(root, operand, /number|boolean|null|undefined/));

/** The fields whose very objects a formula may give. */
export function objectsIn(root: Column, formula: Formula): FieldPath[] {
  if ("of" in formula) return choicesOf(formula)?.flatMap((choice) => objectsIn(root, choice)) ?? [];
  return "from" in formula && !isAmong(root, formula, /^(?!date|object)/) ? [formula.from] : [];
}

const asNumber = (operand: Formula): Formula => ({ formula: "Number($0)", of: [operand] });

export const isNumber = (root: Column, formula: Formula): boolean => isAmong(root, formula, /number/);

/** The formula as one of a date's day, if it asks no more of the date, and no dictionary answers it already. */
function byDay(root: Column, formula: Operation): Operation | undefined {
  const [first, ...limits] = formula.of;
  const ofDay = (call: Operation, [date] = call.of): Operation | undefined => {
    const field = "from" in date ? fieldAt(root, date.from) : undefined;
    const isSuited = field && TYPES.get(field.values.kind) === "date" && !field.isShared;
    return isSuited && "from" in date ? { ...call, of: [{ from: [...date.from, DAY] }] } : undefined;
  };
  if (PART_OF_DAY.test(formula.formula)) return ofDay(formula);
  const isInDay = (limit: Formula): boolean => "constant" in limit && /^(\d|10)$/.test(String(limit.constant));
  const isCut = CUT.test(formula.formula) && limits.every(isInDay) && "of" in first && ISO_TEXT.test(first.formula);
  const text = isCut ? ofDay(first) : undefined;
  return text && { ...formula, of: [text, ...limits] };
}

/** The same formula, with `Number` around each field that may be read as one. That spares dates, bigints and nulls. */
export function withNumbers(root: Column, formula: Formula): Formula {
  if (!("of" in formula)) return formula;
  const daily = byDay(root, formula);
  if (daily) return daily;
  const [first, second] = formula.of;
  const isTime = formula.formula === "$0.getTime()" && "from" in first && isAmong(root, first, /date|null|undefined/);
  if (isTime || formula.formula === "Number($0)") return asNumber(withNumbers(root, first));
  const isOrder = ORDER.test(formula.formula);
  const limit = second && "constant" in second ? second.constant : undefined;
  // Rounding a bigint cannot move it past a number that is small enough to be exact.
  const isExact = (typeof limit === "bigint" || typeof limit === "number") && Math.abs(Number(limit)) < 2 ** 53;
  const compares = isOrder
    ? isAmong(root, first, /bigint|null|undefined/)
    : EQUALITY.test(formula.formula) && typeof limit === "bigint" && isAmong(root, first, /bigint/);
  if (isExact && compares && "from" in first) return { ...formula, of: [asNumber(first), { constant: Number(limit) }] };
  const converts = isOrder || ARITHMETIC.test(formula.formula) || isSum(root, formula);
  const isNumeric = (operand: Formula): boolean =>
    converts && "from" in operand && isAmong(root, operand, /number|boolean|date|null|undefined/);
  return { ...formula, of: formula.of.map((each) => (isNumeric(each) ? asNumber(each) : withNumbers(root, each))) };
}

/** The tests that must all hold for a formula to be truthy. */
export function conjunctsOf(test: Formula): Formula[] {
  return "of" in test && test.formula === "$0 && $1" ? test.of.flatMap(conjunctsOf) : [test];
}

function typeTest(type: ValueType): string {
  if (type === "null") return "$0 === null";
  if (type === "date") return "$0 instanceof Date";
  return type === "object" ? "Object($0) === $0 && !($0 instanceof Date)" : `typeof $0 === "${type}"`;
}

function testOf(condition: Condition, part: Formula): Formula {
  if (condition.is === "ofType") return { formula: condition.types.map(typeTest).join(" || ") || "false", of: [part] };
  if (condition.is === "oneOf") {
    const values = condition.values.filter((value) => !Number.isNaN(value));
    if (values.length === 1) return { formula: "$0 === $1", of: [part, { constant: values[0] }] };
    return { formula: "$1.has($0)", of: [part, { constant: new Set(values) }] };
  }
  const { is, value } = condition;
  return { formula: `$0 ${is} $1`, of: [part, { constant: value instanceof Date ? value.getTime() : value }] };
}

const factsOf = (type: ValueType): ColumnFacts =>
  type === "null" || type === "undefined"
    ? { values: [type === "null" ? null : undefined] }
    : { type, mayBeNull: false };

/** The planner asks whether a value is an array, or a pair, as whether it has a field of such a name. */
function isMarked(root: Column, part: Resolved | undefined, mark: string): boolean {
  if (typeof part !== "object") return false;
  const field = "from" in part ? fieldAt(root, part.from) : undefined;
  const isTuple = field?.values.kind === Kind.tuple && !field.mayBeNull && !field.mayBeUndefined;
  const length = "items" in part && !part.names ? part.items.length : isTuple ? field.values.children.length : -1;
  return length === 2 || (length >= 0 && mark === "[array]");
}

function whenHolds(root: Column, layout: Resolved, condition: Condition): Formula | boolean {
  const { path } = condition;
  const last = path.at(-1) ?? "";
  const could = (facts: ColumnFacts, not = condition.not === true): boolean =>
    couldPass({ ...condition, not }, () => facts);
  if (last.startsWith("["))
    return !isMarked(root, partAt(root, layout, path.slice(0, -1)), last) || could({ values: [true] });
  const part = path.some((name) => name.startsWith("[")) ? undefined : partAt(root, layout, path);
  if (part === undefined) return true;
  if (typeof part === "object" && "constant" in part) return could({ values: [part.constant as Constant] });
  const facts = typesOf(root, part)?.map(factsOf);
  if (facts && !facts.some((each) => could(each))) return false;
  if (!isFormula(part) || (facts && !facts.some((each) => could(each, !condition.not)))) return true;
  const test = testOf(condition, part);
  return condition.not ? { formula: "! $0", of: [test] } : test;
}

/** A test that holds at least for the records that pass a filter, or what it would always give. */
export function whenPasses(root: Column, layout: Resolved, filter: Filter): Formula | boolean {
  if (!("of" in filter)) return whenHolds(root, layout, filter);
  const decisive = filter.is === "or";
  const parts = filter.of.map((part) => whenPasses(root, layout, part));
  if (parts.includes(decisive)) return decisive;
  const tests = parts.filter((part) => typeof part === "object");
  const formula = decisive ? "$0 || $1" : "$0 && $1";
  return tests.length === 0 ? !decisive : tests.reduce((left, right) => ({ formula, of: [left, right] }));
}
