import { BoundedMap, cached } from "@hibana/runtime";
import { decimalOrder } from "../order/long-decimal.ts";
import { type Foreign, hasOwn, type LibraryType } from "./value-type.ts";

const MAX_CLONES = 64;
const clones = new WeakMap<object, BoundedMap<string, Foreign>>();

interface DecimalLibrary extends Pick<LibraryType, "name" | "recognizes" | "canMake"> {
  settingsOf(type: Foreign): object;
  clone(home: Foreign, settings: object): Foreign;
}

/** A number from a clone of the constructor computes with that clone's precision, so its settings go with it. */
function decimalType({ settingsOf, clone, ...library }: DecimalLibrary): LibraryType {
  const cloneOf = (home: Foreign, settings: string): Foreign =>
    cached(
      cached(clones, home, () => new BoundedMap(MAX_CLONES)),
      settings,
      () => clone(home, JSON.parse(settings)),
    );
  return {
    ...library,
    isImmutable: true,
    hasClones: true,
    split(value, home) {
      const text: string = value.toExponential();
      const isNegativeZero = value.s < 0 && text === "0e+0";
      if (value.constructor === home) return isNegativeZero ? [text, [true]] : [text];
      return [text, [isNegativeZero, JSON.stringify(settingsOf(value.constructor))]];
    },
    join: (text, detail, home) => new (detail?.[1] ? cloneOf(home, detail[1]) : home)(detail?.[0] ? "-0" : text),
    scalar: (value) => value.toFixed(),
    order: (value) => decimalOrder(value.toExponential()),
  };
}

function picker(names: string): (type: Foreign) => object {
  return (type) => Object.fromEntries(names.split(" ").map((name) => [name, type[name]]));
}

export const DECIMAL_TYPES: readonly LibraryType[] = [
  decimalType({
    name: "decimal.js",
    recognizes: (prototype) => hasOwn(prototype, "toStringTag") && prototype.toStringTag === "[object Decimal]",
    settingsOf: picker("precision rounding toExpNeg toExpPos maxE minE modulo crypto"),
    clone: (home, settings) => home.clone(settings),
  }),
  decimalType({
    name: "big.js",
    recognizes: (prototype) =>
      hasOwn(prototype, "cmp", "prec", "times", "toExponential") && !hasOwn(prototype, "constructor"),
    settingsOf: picker("DP RM NE PE strict"),
    clone: (home, settings) => Object.assign(home(), settings),
  }),
  decimalType({
    name: "bignumber.js",
    recognizes: (prototype) => hasOwn(prototype, "_isBigNumber", "toExponential"),
    canMake: (exported) => exported.prototype?._isBigNumber === true,
    settingsOf: (type) => type.config(),
    clone: (home, settings) => home.clone(settings),
  }),
];
