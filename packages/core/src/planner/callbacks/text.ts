import { isDeepStrictEqual, types } from "node:util";
import { type Derivation, derivedName, EACH, type FieldPath, type Formula, type TextLayout } from "@hibana/task";
import { isWhole, itemUse, PAIR, type Use } from "../use.ts";
import type { Findings } from "./findings.ts";
import type { Interpreter } from "./interpreter.ts";
import { formulaOf, input, ofType, type Term, UNKNOWN, when } from "./terms.ts";

// For a callback that is followed with `readsText`, the calls that a reader can make on bytes give parts of the input.

export const PARSED = derivedName(["JSON.parse"]);
const MAX_PATH = 16;

function isDerivable(run: Findings, term: Term): term is Term & { is: "input" } {
  if (!run.readsText || term.is !== "input") return false;
  return term.path.length < MAX_PATH && !term.path.includes(EACH) && !term.path.includes(PARSED);
}

export function derive(run: Findings, term: Term, derivation: Derivation): Term | undefined {
  if (!isDerivable(run, term) || !survivesJson(derivation)) return undefined;
  const part = input(...term.path, derivedName(derivation));
  run.touch(part);
  // None of them gives a bigint. So this holds only where the reader cannot make the call, and knows nothing of it.
  run.hazard(when(part, ofType("bigint")));
  return part;
}

function survivesJson(value: unknown): boolean {
  const text = JSON.stringify(value, (_, part) => (typeof part === "bigint" ? null : part));
  return isDeepStrictEqual(JSON.parse(text), value);
}

const constantIn = (term: Term | undefined): unknown => (term?.is === "constant" ? term.value : UNKNOWN);

const CONVERSIONS = new Map<unknown, Derivation>([
  [Number, ["Number"]],
  [parseFloat, ["parseFloat"]],
]);

export function textFunction(run: Findings, fn: unknown, [text, ...others]: readonly Term[]): Term | undefined {
  if (!text) return undefined;
  const second = others.length > 0 ? constantIn(others[0]) : undefined;
  if (fn === parseInt && second === 10) return derive(run, text, ["parseInt"]);
  // Without a radix, text that starts with 0x is read in base 16.
  if (fn === parseInt && second === undefined) return derive(run, text, ["parseIntOrHex"]);
  if (fn === JSON.parse && second === undefined) return derive(run, text, ["JSON.parse"]);
  const conversion = CONVERSIONS.get(fn);
  return conversion && derive(run, text, conversion);
}

/** One character, a class of them or an escape for either, and perhaps a `+`. */
const ONE_CHARACTER = /^([^\\^$.*+?()[\]{}|]|\\[sSwWdDtfv\W]|\[(?:[^\]\\]|\\.)*\])(\+?)$/;

function splitting(separator: unknown): Derivation | undefined {
  if (typeof separator === "string") return separator === "" ? undefined : ["split", separator];
  if (!types.isRegExp(separator) || Object.getPrototypeOf(separator) !== RegExp.prototype) return undefined;
  const match = Reflect.ownKeys(separator).length === 1 && ONE_CHARACTER.exec(separator.source);
  if (!match || !/^[giu]*$/.test(separator.flags)) return undefined;
  return ["splitAtAny", match[1], separator.flags.replace("g", ""), match[2] === "+"];
}

/** `map` or `filter`, with a function of the item alone. */
function eachItem(run: Interpreter, array: Term, name: "map" | "filter", callback: Term): Term | undefined {
  const item = derive(run, array, ["items"]);
  if (item?.is !== "input") return undefined;
  const result = run.repeat(() => run.call(callback, [item, UNKNOWN, UNKNOWN]));
  run.use(result, "it is put in an array");
  const whole = textLayoutOf(result, "");
  const each = whole && within(whole, item.path.slice(1));
  return (each && derive(run, array, [name, each])) ?? run.giveUp("the function of an item has no formula");
}

function within(layout: TextLayout, root: FieldPath): TextLayout | undefined {
  if ("constant" in layout) return layout;
  if ("from" in layout)
    return root.every((name, depth) => name === layout.from[depth])
      ? { from: layout.from.slice(root.length) }
      : undefined;
  const parts = ("of" in layout ? layout.of : layout.items).map((part) => within(part, root));
  if (!parts.every((part) => part !== undefined)) return undefined;
  return "of" in layout ? { ...layout, of: parts as Formula[] } : { ...layout, items: parts };
}

export function textMethod(run: Interpreter, receiver: Term, name: string, args: readonly Term[]): Term | undefined {
  if (!isDerivable(run, receiver)) return undefined;
  const values = args.map(constantIn);
  const [first, second] = values;
  const areIntegers = values.every((value) => Number.isInteger(value) && Math.abs(value as number) < 2 ** 30);
  switch (name) {
    case "trim":
    case "trimStart":
    case "trimEnd":
    case "toLowerCase":
    case "toUpperCase":
      return derive(run, receiver, [name]);
    case "startsWith":
    case "endsWith":
    case "includes":
      return args.length === 1 && typeof first === "string" ? derive(run, receiver, [name, first]) : undefined;
    case "slice":
    case "substring":
      if (!areIntegers || args.length > 2) return undefined;
      return derive(run, receiver, [name, ...(args.length > 0 ? values : [0])] as never);
    case "at":
      return areIntegers && args.length === 1 ? derive(run, receiver, [name, first as number]) : undefined;
    case "split": {
      const isLimited = Number.isInteger(second) && (second as number) >= 0 && (second as number) < 2 ** 30;
      const how = second === undefined || isLimited ? splitting(first) : undefined;
      const parts = how && derive(run, receiver, how);
      return parts && isLimited ? derive(run, parts, ["slice", 0, second as number]) : parts;
    }
    case "map":
    case "filter":
      return args.length === 1 ? eachItem(run, receiver, name, args[0]) : undefined;
    default:
      return undefined;
  }
}

/** How to make what is used of a term, if that is known exactly. */
export function textLayoutOf(term: Term, use: Use): TextLayout | undefined {
  const all = (items: readonly (TextLayout | undefined)[]): TextLayout[] | undefined =>
    items.length > 0 && items.every((item) => item !== undefined) ? (items as TextLayout[]) : undefined;
  if (term.is === "tuple") {
    const used = !isWhole(use) && use.has(PAIR) && term.items.length !== 2 ? "" : use;
    const items = all(
      term.items.map((item, index) => {
        const inner = itemUse(used, index);
        return inner === undefined ? { constant: undefined } : textLayoutOf(item, inner);
      }),
    );
    return items && { items };
  }
  if (term.is !== "object") return formulaOf(term);
  if (!term.entries.every((entry) => "name" in entry)) return undefined;
  const useOf = (name: string): Use | undefined =>
    isWhole(use) || use.has(PAIR) || use.has(EACH) ? "" : use.get(name);
  // An object puts the names in the order that the literal does.
  const fields = Object.entries(Object.fromEntries(term.entries.map(({ name, value }) => [name, value])));
  const used = fields.filter(([name]) => useOf(name) !== undefined);
  const items = used.length === 0 ? [] : all(used.map(([name, value]) => textLayoutOf(value, useOf(name) as Use)));
  return items && { names: used.map(([name]) => name), items };
}
