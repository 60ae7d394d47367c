import { type Comparison, type Constant, type Filter, typeOfValue, type ValueType } from "@hibana/task";
import { ALWAYS, and, negated, or, type Test } from "./conditions.ts";
import type { Findings } from "./findings.ts";
import {
  BOOLEAN,
  constant,
  isConstant,
  isPrimitive,
  NULLISH,
  NUMBER,
  ofType,
  optionsOf,
  STRING,
  type Term,
  test,
  UNDEFINED,
  when,
  whenTruthy,
} from "./terms.ts";
import { derive } from "./text.ts";

// JavaScript's unary and binary operators, on terms.

const OPERAND = "an operator is applied to all of it";

const testOf = (term: Term, condition: Test): Term => test(when(term, condition), when(term, negated(condition)));

const not = (term: Term): Term =>
  term.is === "constant" ? constant(!term.value) : test(whenTruthy(term, false), whenTruthy(term));

/** Whether a term is `===` any of some primitives. */
export function isOneOf(findings: Findings, term: Term, values: readonly Constant[]): Term {
  findings.touch(term);
  if (term.is === "constant") return constant(values.some((value) => value === term.value));
  if (term.is === "computed" && term.typeOf) {
    const named = (name: Constant): unknown[] => (name === "object" ? ["null", "date", "object"] : [name]);
    const types = values.flatMap(named) as ValueType[];
    // A function counts as an object in a filter, and no file holds one.
    return values.some((name) => name === "function" || name === "symbol" || name === "null" || name === "date")
      ? BOOLEAN
      : testOf(term.typeOf, ofType(...types));
  }
  const examples = new Map(values.map((value) => [typeOfValue(value), value]));
  for (const { value: option } of optionsOf(term)) {
    for (const example of examples.values()) {
      // `(row.id ?? "") === ""` is true for some rows, whatever the column's type.
      if (option.is !== "input" || example === null || example === undefined) continue;
      if (term.is === "either") findings.typeChecked.push(option.path);
      const comparison = { path: option.path, constant: example, where: findings.place() };
      findings.comparisons.push(comparison as Comparison);
    }
  }
  return testOf(term, { is: "oneOf", values });
}

const primitiveIn = (term: Term): term is Term & { value: Constant } =>
  term.is === "constant" && isPrimitive(term.value);

function equality(findings: Findings, isStrict: boolean, left: Term, right: Term): Term {
  const [term, other] = primitiveIn(right) ? [left, right] : [right, left];
  if (primitiveIn(other)) {
    const { value } = other;
    if (isStrict) return isOneOf(findings, term, [value]);
    if (value === null || value === undefined) return isOneOf(findings, term, [null, undefined]);
    if (term.is === "computed" && term.typeOf && typeof value === "string") return isOneOf(findings, term, [value]);
  }
  for (const operand of [left, right]) findings.use(operand, OPERAND);
  if (!primitiveIn(other) || typeof other.value === "boolean") return BOOLEAN;
  const { value } = other;
  // A date is `==` its text, but ordered by its time.
  const asText = typeof value === "string" ? [when(term, ofType("date", "object"))] : [];
  return test(or(and(when(term, { is: ">=", value }), when(term, { is: "<=", value })), ...asText), ALWAYS);
}

const FLIPPED = { "<": ">", "<=": ">=", ">": "<", ">=": "<=" } as const;

function order(is: keyof typeof FLIPPED, left: Term, right: Term): Term {
  if (right.is === "constant" && isConstant(right.value)) return testOf(left, { is, value: right.value });
  if (left.is === "constant" && isConstant(left.value)) return testOf(right, { is: FLIPPED[is], value: left.value });
  return BOOLEAN;
}

/** Arithmetic throws when it mixes a bigint with a number, or divides one by zero. */
export function whenBigint(term: Term): Filter {
  return when(term, ofType("bigint"));
}

const FOLDS: Readonly<Record<string, (a: number, b: number) => number>> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
};

const isText = (term: Term): boolean =>
  term.is === "constant" ? typeof term.value === "string" : term.is === "computed" && term.type === "string";

function askType(findings: Findings, term: Term): void {
  findings.touch(term);
  for (const { value } of optionsOf(term)) if (value.is === "input") findings.typeChecked.push(value.path);
}

export function binary(findings: Findings, operator: string, left: Term, right: Term): Term {
  if (/^[=!]==?$/.test(operator)) {
    const equal = equality(findings, operator.length === 3, left, right);
    return operator.startsWith("!") ? not(equal) : equal;
  }
  if (operator === "in" && primitiveIn(left)) {
    findings.hazard(when(right, negated(ofType("object", "date"))));
    findings.touch(findings.member(right, String(left.value)));
    return BOOLEAN;
  }
  if (operator === "instanceof" && right.is === "constant" && (right.value === Date || right.value === Array)) {
    askType(findings, left);
    return BOOLEAN;
  }
  for (const operand of [left, right]) findings.use(operand, OPERAND);
  if (Object.hasOwn(FLIPPED, operator)) return order(operator as "<", left, right);
  if (operator === "in" || operator === "instanceof") {
    findings.hazard();
    return BOOLEAN;
  }
  if (primitiveIn(left) && primitiveIn(right) && Object.hasOwn(FOLDS, operator)) {
    if (typeof left.value !== "bigint" && typeof right.value !== "bigint")
      return constant(FOLDS[operator](left.value as number, right.value as number));
  }
  if (operator === "+" && (isText(left) || isText(right))) return STRING;
  findings.hazard(or(whenBigint(left), whenBigint(right)));
  return operator === "+" ? { is: "computed", type: "primitive" } : NUMBER;
}

export function toNumber(findings: Findings, operand: Term): Term {
  findings.use(operand, OPERAND);
  if (operand.is === "constant" && isConstant(operand.value)) return constant(Number(operand.value));
  return { is: "computed", type: "number", numberOf: operand };
}

export function unary(findings: Findings, operator: string, operand: Term): Term {
  if (operator === "void") return UNDEFINED;
  if (operator === "!") {
    findings.touch(operand);
    return not(operand);
  }
  if (operator === "typeof") {
    askType(findings, operand);
    return { is: "computed", type: "string", typeOf: operand };
  }
  if (operator === "-" && primitiveIn(operand)) return constant(-(operand.value as number));
  findings.hazard(whenBigint(operand));
  const derived = operator === "+" ? derive(findings, operand, ["Number"]) : undefined;
  if (derived) return derived;
  const number = toNumber(findings, operand);
  return operator === "+" ? number : NUMBER;
}

/** When `left && …`, `left || …` or `left ?? …` gives its left side, and when it goes on to the right. */
export function shortCircuit(operator: string, left: Term): [stops: Filter, goesOn: Filter] {
  if (operator === "??") return [when(left, negated(NULLISH)), when(left, NULLISH)];
  return [whenTruthy(left, operator === "||"), whenTruthy(left, operator === "&&")];
}
