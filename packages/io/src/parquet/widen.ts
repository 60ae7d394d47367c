import { combineParts, familyOf, isVoid, sameStorage, type Type, unitOf } from "./types.ts";

const bitsOf = ({ kind }: Type): number => Number(/\d+/.exec(kind));

function widerInteger(a: Type, b: Type): Type | undefined {
  const isSigned = [a, b].some(({ kind }) => kind.startsWith("int"));
  const bits = Math.max(...[a, b].map((type) => bitsOf(type) * (isSigned && type.kind.startsWith("u") ? 2 : 1)));
  return bits > 64 ? undefined : { kind: `${isSigned ? "" : "u"}int${bits}` as "int64" };
}

function widerDecimal(a: Type, b: Type): Type {
  const [one, other] = [a, b].map((type) =>
    type.kind === "decimal" ? type : { precision: String(2 ** bitsOf(type)).length, scale: 0 },
  );
  const scale = Math.max(one.scale, other.scale);
  const precision = scale + Math.max(one.precision - one.scale, other.precision - other.scale);
  return { kind: "decimal", precision: Math.min(precision, 76), scale };
}

function widerTimestamp(a: Type, b: Type): Type {
  const types = [a, b].filter(({ kind }) => kind !== "date");
  // Only INT96 has both nanoseconds and every year.
  const int96 = types.find(({ kind }) => kind === "timestamp(int96)");
  const units = types.map(unitOf);
  const unit = units.includes("NANOS") ? "(ns)" : units.includes("MICROS") ? "" : "(ms)";
  return int96 ?? { kind: `timestamp${types.every(({ kind }) => kind.includes("_ntz")) ? "_ntz" : ""}${unit}` };
}

function widerScalar(a: Type, b: Type): Type | undefined {
  if (sameStorage(a, b)) return a;
  const families = [a, b].map(familyOf);
  const among = (...allowed: string[]): boolean => families.every((family) => allowed.includes(family));
  if (among("integer")) return widerInteger(a, b);
  if (among("integer", "decimal")) return widerDecimal(a, b);
  if (among("integer", "decimal", "float")) return { kind: "double" };
  if (among("date", "timestamp")) return widerTimestamp(a, b);
  if (among("time") && unitOf(a) === unitOf(b)) return a;
  return among("text") ? { kind: "string" } : among("bytes") ? { kind: "binary" } : undefined;
}

/** The type of a column that one file stores as `a` and another as `b`. `onConflict` decides where there is none. */
export function widen(a: Type, b: Type, onConflict: (a: Type, b: Type, path: string) => Type, path = ""): Type {
  if (isVoid(a) || isVoid(b)) return isVoid(a) && b.kind !== "null" ? b : a;
  const parts = combineParts(a, b, path, (one, other, at) => widen(one, other, onConflict, at));
  return parts ?? widerScalar(a, b) ?? onConflict(a, b, path);
}
