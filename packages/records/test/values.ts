import * as fc from "fast-check";

const awkwardText = fc.constantFrom(
  "",
  "a",
  "a\0",
  "\0",
  "é",
  "台北",
  "\ud800",
  "\udc00",
  "\ufeffx",
  "😀",
  "__proto__",
);
const text = fc.oneof(awkwardText, fc.string({ maxLength: 14 }), fc.string({ unit: "binary", maxLength: 5 }));
const longText = fc
  .tuple(fc.constantFrom("https://example.org/a/", "x".repeat(130)), text)
  .map((parts) => parts.join(""));
const numbers = fc.oneof(fc.integer({ min: -3, max: 3 }), fc.integer(), fc.double(), fc.constantFrom(-0, NaN, 2 ** 53));
const bigints = fc.oneof(fc.bigInt(-3n, 3n), fc.bigInt(), fc.constantFrom(2n ** 53n, 2n ** 63n - 1n, -(2n ** 63n)));
const field = fc.constantFrom("a", "b", "é", "__proto__", "constructor", "0", 'x"]; throw 1; //', "\n");

export const leaves = [
  text,
  longText,
  numbers,
  fc.integer({ min: 0, max: 5 }),
  bigints,
  fc.boolean(),
  fc.date({ noInvalidDate: true }),
  fc.constantFrom(null, undefined),
];

const objectOf = (values) => fc.array(fc.tuple(field, values), { maxLength: 3 }).map(Object.fromEntries);

export const { anyValue } = fc.letrec((tie) => ({
  anyValue: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(...leaves),
    fc.array(tie("anyValue"), { maxLength: 4 }),
    objectOf(tie("anyValue")),
    fc.array(text, { maxLength: 3 }).map((items) => new Set(items)),
    fc.array(fc.tuple(text, tie("anyValue")), { maxLength: 2 }).map((entries) => new Map(entries)),
    fc.oneof(fc.uint8Array({ maxLength: 40 }), fc.int16Array(), fc.bigInt64Array()),
  ),
}));

/** Batches of one shape take the fast paths, and mixed ones the general path. */
export const shapes = [
  ...leaves,
  anyValue,
  fc.oneof(...leaves),
  fc.tuple(text, numbers),
  fc.tuple(fc.oneof(...leaves), fc.tuple(bigints, text)),
  fc.array(numbers, { minLength: 5, maxLength: 5 }),
  fc.array(text, { maxLength: 3 }),
  fc.tuple(numbers, text).map(([a, b]) => ({ a, ["__proto__"]: b })),
  objectOf(fc.integer({ min: 0, max: 1 })),
];

export const batchOf = (shape) => fc.array(shape, { maxLength: 120, size: "max" });
export const anyBatch = fc.oneof(...shapes.map(batchOf));

/** The same text exactly for keys that are equal by structure. It shares no code with the engine. */
export function keyText(value) {
  if (typeof value === "number" && Number.isInteger(value)) return `n${BigInt(value)}`;
  if (typeof value === "number" || typeof value === "bigint") return `n${value}`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "undefined";
  if (value instanceof Date) return `d${value.getTime()}`;
  if (Array.isArray(value)) return `[${value.map(keyText)}]`;
  if (ArrayBuffer.isView(value)) return `${value.constructor.name}(${value})`;
  if (value instanceof Map || value instanceof Set)
    return `${value.constructor.name}(${[...value].map(keyText).sort()})`;
  return `{${Object.entries(value).map(keyText).sort()}}`;
}
