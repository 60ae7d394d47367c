const METHODS: readonly (readonly [holder: () => object, names: readonly PropertyKey[]])[] = [
  [() => globalThis, ["Number", "Boolean", "Date", "parseInt", "parseFloat"]],
  [() => JSON, ["parse"]],
  [() => String.prototype, ["split", "slice", "substring", "startsWith", "endsWith", "includes"]],
  [() => String.prototype, ["trim", "trimStart", "trimEnd", "toLowerCase", "toUpperCase"]],
  [() => Array.prototype, ["map", "filter", "slice", "at", Symbol.iterator]],
  [() => RegExp.prototype, ["exec", Symbol.split]],
];

const NAMES = new Map<PropertyKey, string>([
  [Symbol.iterator, "values"],
  [Symbol.split, "[Symbol.split]"],
]);

/** A bound function and a proxy are printed as native too, but one or the other of their names differs. */
function isNative(holder: object, key: PropertyKey): boolean {
  const [fn, name] = [Reflect.get(holder, key), NAMES.get(key) ?? String(key)];
  const text = typeof fn === "function" && fn.name === name ? Function.prototype.toString.call(fn) : "";
  return text.replace(/\s+/g, " ") === `function ${name}() { [native code] }`;
}

/** Whether the functions that would be left uncalled are the language's own, and not ones that the program put there. */
export function areNative(): boolean {
  return (
    METHODS.every(([holder, keys]) => keys.every((key) => isNative(holder(), key))) &&
    !(Symbol.split in String.prototype)
  );
}
