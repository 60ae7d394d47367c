import type { Constant } from "@hibana/task";
import { ALWAYS, and, negated, or } from "./conditions.ts";
import { NAMESPACES } from "./findings.ts";
import type { Interpreter } from "./interpreter.ts";
import { binary, isOneOf, toNumber, unary, whenBigint } from "./operators.ts";
import {
  anyOf,
  BOOLEAN,
  constant,
  exactly,
  isConstant,
  isPrimitive,
  list,
  NUMBER,
  ofType,
  optionsOf,
  STRING,
  type Term,
  test,
  UNDEFINED,
  UNKNOWN,
  when,
} from "./terms.ts";
import { derive, textFunction, textMethod } from "./text.ts";

// What the language's own functions and methods read, and whether they can throw. Any other may do anything.

type Args = readonly Term[];
const words = (text: string): string[] => text.trim().split(/\s+/);

function useAll(run: Interpreter, terms: Args, name: string): void {
  for (const term of terms) run.use(term, `${name}() reads all of it`);
}

const MATH = Object.values(Object.getOwnPropertyDescriptors(Math)).map(({ value }) => value);
const NEVER_THROW = new Map<unknown, Term>([
  [String, STRING],
  ...[parseInt, parseFloat].map((fn) => [fn, NUMBER] as const),
  ...[Number.isInteger, Number.isFinite, Number.isNaN, Number.isSafeInteger].map((fn) => [fn, BOOLEAN] as const),
]);
const PURE = new Set<unknown>([
  ...[
    BigInt,
    NAMESPACES.isNaN,
    NAMESPACES.isFinite,
    encodeURIComponent,
    decodeURIComponent,
    JSON.parse,
    JSON.stringify,
    Date.UTC,
    Date.parse,
  ],
  ...[Object.keys, Object.values, Object.entries, Object.fromEntries, Object.is, Array.of, String.fromCharCode],
  ...[Error, TypeError, RangeError, Object.groupBy, Map.groupBy, Array.from],
]);
const CONSTRUCTORS = new Set<unknown>([Date, Map, Set, RegExp, URL, Array, Error, TypeError, RangeError]);

/** Nothing if it is not known. */
export function callBuiltIn(run: Interpreter, fn: unknown, args: Args): Term | undefined {
  if (typeof fn !== "function") return undefined;
  const derived = textFunction(run, fn, args);
  if (derived) return derived;
  const [first = UNDEFINED, second] = args;
  if (fn === Number && args.length > 0) return exactly(toNumber(run, first), "Number($0)", [first]);
  if (fn === Boolean) return exactly(unary(run, "!", unary(run, "!", first)), "!!$0", [first]);
  const numbers = args.flatMap((arg) => (arg.is === "constant" && typeof arg.value === "number" ? [arg.value] : []));
  if (fn === Date.UTC && numbers.length === args.length) return constant(Date.UTC(...(numbers as [number])));
  if (fn === Object.hasOwn && second) {
    run.hazard();
    binary(run, "in", second, first);
    return BOOLEAN;
  }
  if (fn === Array.isArray) {
    run.touch(first);
    return BOOLEAN;
  }
  if (fn === Array.from && args.length === 1 && first.is === "input") {
    run.hazard();
    return list(run.item(first));
  }
  const isMath = fn !== Math.random && MATH.includes(fn);
  if (!isMath && !NEVER_THROW.has(fn) && !PURE.has(fn)) return undefined;
  useAll(run, args, fn.name);
  if (isMath) run.hazard(fn.name === "sumPrecise" ? ALWAYS : or(...args.map(whenBigint)));
  if (PURE.has(fn)) run.hazard();
  const operands = args.map((_, index) => `$${index}`);
  const owner = isMath ? "Math." : fn === String ? "" : "Number.";
  const result = isMath ? NUMBER : NEVER_THROW.get(fn);
  return result ? exactly(result, `${owner}${fn.name}(${operands})`, args) : UNKNOWN;
}

/** Other texts are read in the time zone of whoever reads them. */
const UTC_TEXT = /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/;

export function construct(run: Interpreter, type: unknown, args: Args): Term | undefined {
  if (!CONSTRUCTORS.has(type) || (type === Date && args.length === 0)) return undefined;
  const value = args.length === 1 && args[0].is === "constant" ? args[0].value : undefined;
  if (type === Date && (typeof value === "number" || (typeof value === "string" && UTC_TEXT.test(value))))
    return constant(new Date(value));
  const derived = type === Date && args.length === 1 ? derive(run, args[0], ["Date"]) : undefined;
  if (derived) return derived;
  useAll(run, args, (type as DateConstructor).name);
  run.hazard();
  return UNKNOWN;
}

/** Methods that cannot throw on a value of their type, when they are given literals that suit them. */
const TYPED = new Map<string, readonly [type: "string" | "date" | "number", result: Term]>([
  ...words("toLowerCase toUpperCase trim trimStart trimEnd substring slice charAt").map(
    (name) => [name, ["string", STRING]] as const,
  ),
  ...words("startsWith endsWith includes").map((name) => [name, ["string", BOOLEAN]] as const),
  ...words("indexOf lastIndexOf charCodeAt").map((name) => [name, ["string", NUMBER]] as const),
  ...words("FullYear Month Date Day Hours Minutes Seconds Milliseconds")
    .flatMap((unit) => [`get${unit}`, `getUTC${unit}`])
    .map((name) => [name, ["date", NUMBER]] as const),
  ["getTime", ["date", NUMBER]],
  ["toISOString", ["date", STRING]],
]);

/** Methods that change nothing, on any built-in type that has them. */
const READING = new Set(
  words(`split replace replaceAll match matchAll search test exec padStart padEnd repeat normalize localeCompare
  codePointAt substr toFixed toPrecision toString toJSON valueOf join has get keys values entries concat flat
  hasOwnProperty toLocaleLowerCase toLocaleUpperCase toLocaleString toDateString`),
);

/** Methods that change only their receiver. A task that changes a captured value fails, so that is one of its own. */
const WRITING = new Set(words("push set"));

const MAX_MEMBERS = 10_000;

/** `captured.has(term)` and `captured.includes(term)`, for a collection of primitives. */
function membership(run: Interpreter, receiver: Term, name: string, term: Term): Term | undefined {
  let values: unknown[] | undefined;
  if (receiver.is === "tuple" && name === "includes" && !run.isWary) {
    values = receiver.items.map((item) => (item.is === "constant" ? item.value : item));
  } else if (receiver.is === "constant" && run.isPlain(receiver.value) && !Object.hasOwn(receiver.value ?? {}, name)) {
    const { value } = receiver;
    const isKeyed = name === "has" && (value instanceof Set || value instanceof Map);
    if (isKeyed && value.size <= MAX_MEMBERS) values = [...value.keys()];
    if (name === "includes" && Array.isArray(value) && value.length <= MAX_MEMBERS) values = [...value];
  }
  const isExact = values?.every((value) => isPrimitive(value) && !Number.isNaN(value));
  if (!isExact) return undefined;
  const members = values as Constant[];
  return exactly(isOneOf(run, term, members), "$1.has($0)", [term, { constant: new Set(members) }]);
}

const INVALID_DATE = { is: ">=", value: -Infinity, not: true } as const;

function typedMethod(run: Interpreter, receiver: Term, name: string, args: Args, isOptional: boolean): Term {
  const [type, result] = TYPED.get(name) as [type: "string", Term];
  const suits = (arg: Term): boolean => arg.is === "constant" && /^(string|number)$/.test(typeof arg.value);
  const allowed = isOptional ? ofType(type, "null", "undefined") : ofType(type);
  run.hazard(args.every(suits) ? when(receiver, negated(allowed)) : ALWAYS);
  if (name === "toISOString") run.hazard(and(when(receiver, ofType("date")), when(receiver, INVALID_DATE)));
  useAll(run, [receiver, ...args], name);
  if (name === "getTime" && (receiver.is !== "constant" || isConstant(receiver.value))) return toNumber(run, receiver);
  const prefix = name === "startsWith" && args.length === 1 && args[0].is === "constant" ? args[0].value : undefined;
  if (typeof prefix !== "string" || !/[^\uffff]$/.test(prefix)) return result;
  const after = prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1);
  return test(and(when(receiver, { is: ">=", value: prefix }), when(receiver, { is: "<", value: after })), ALWAYS);
}

function reorder(run: Interpreter, receiver: Term): void {
  run.mutates = true;
  for (const { value } of optionsOf(receiver)) {
    if (value.is === "input") run.reordered.push(value.path);
    else if (value.is !== "list") run.use(value, "its items are moved");
  }
}

/** Methods of arrays and iterators, whose items are followed. */
function arrayMethod(run: Interpreter, receiver: Term, name: string, args: Args): Term | undefined {
  const [callback = UNDEFINED, second] = args;
  const call = (...given: Term[]): Term => run.repeat(() => run.call(callback, given));
  const visit = (): Term => call(run.item(receiver), UNKNOWN, receiver);
  if (second && name !== "reduce" && name !== "slice") return undefined;
  switch (name) {
    case "map":
      return list(visit());
    case "flatMap": {
      // A result that is no array is kept as it is.
      const result = visit();
      const arrays = optionsOf(result).filter(({ value }) => value.is !== "object");
      const others = optionsOf(result).filter(({ value }) => value.is !== "tuple" && value.is !== "list");
      return list(anyOf(...arrays.map(({ value }) => run.item(value)), ...others.map(({ value }) => value)));
    }
    case "forEach":
      visit();
      return UNDEFINED;
    case "filter":
    case "find":
    case "findLast":
    case "findIndex":
    case "some":
    case "every":
      run.touch(visit());
      if (name === "filter") return list(run.item(receiver));
      return name === "find" || name === "findLast" ? anyOf(run.item(receiver), UNKNOWN) : UNKNOWN;
    case "reduce":
      return run.fold(second ?? run.item(receiver), (total) =>
        run.call(callback, [total, run.item(receiver), UNKNOWN, receiver]),
      );
    case "sort":
    case "toSorted":
      if (name === "sort") reorder(run, receiver);
      if (args.length === 0 || !run.closureOf(callback)) useAll(run, [receiver], name);
      if (args.length > 0) useAll(run, [call(run.item(receiver), run.item(receiver))], name);
      return list(run.item(receiver));
    case "reverse":
    case "toReversed":
    case "slice":
    case "toArray":
    case "at":
      if (name === "reverse") reorder(run, receiver);
      useAll(run, args, name);
      return name === "at" ? anyOf(run.item(receiver), UNKNOWN) : list(run.item(receiver));
    default:
      return undefined;
  }
}

/** Nothing if it is not known. `isOptional` says that it is not called on `null` or `undefined`. */
export function callMethod(
  run: Interpreter,
  receiver: Term,
  name: string,
  args: Args,
  isOptional: boolean,
): Term | undefined {
  const member = args.length === 1 ? membership(run, receiver, name, args[0]) : undefined;
  if (member) return member;
  const derived = textMethod(run, receiver, name, args);
  if (derived) return derived;
  // A slice of a list, or of a group, is one still. That of a field is more likely to be text.
  const isText = receiver.is === "computed" || (receiver.is === "input" && /\D/.test(receiver.path.at(-1) ?? ""));
  if (TYPED.has(name) && (name !== "slice" || isText)) {
    const result = typedMethod(run, receiver, name, args, isOptional);
    const call = `$0${isOptional ? "?." : "."}${name}(${args.map((_, index) => `$${index + 1}`)})`;
    // An array may be searched for one of its own objects, which columns would give as a copy.
    return args.every((arg) => arg.is === "constant") ? exactly(result, call, [receiver, ...args]) : result;
  }
  run.hazard();
  const result = arrayMethod(run, receiver, name, args);
  if (result || !(READING.has(name) || WRITING.has(name))) return result;
  if (WRITING.has(name)) run.mutates = true;
  if (name === "push" && receiver.is !== "constant") run.touch(receiver);
  useAll(run, name === "push" && receiver.is !== "constant" ? args : [receiver, ...args], name);
  return UNKNOWN;
}
