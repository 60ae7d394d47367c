import { WeakValues } from "./weak-values.ts";

let processId: string | undefined;
let idCount = 0;

/** A string that no other thread or process makes. */
export function uniqueId(): string {
  processId ??= crypto.randomUUID().slice(-12);
  return `${processId}-${idCount++}`;
}

const ids = new WeakMap<symbol, string>();
const symbols = new WeakValues<symbol>();

function remember(symbol: symbol, id: string): symbol {
  ids.set(symbol, id);
  symbols.set(id, symbol);
  return symbol;
}

/** A symbol has one id, and an id has one symbol in each thread, so `===` holds between shipments. */
export function symbolId(symbol: symbol): string {
  const key = Symbol.keyFor(symbol);
  if (key !== undefined) return JSON.stringify(["registered", key]);
  const name = symbol.description?.replace(/^Symbol\./, "") ?? "";
  if (Reflect.get(Symbol, name) === symbol) return JSON.stringify(["well-known", name]);
  if (!ids.has(symbol)) remember(symbol, JSON.stringify([uniqueId(), symbol.description]));
  return ids.get(symbol) as string;
}

export function symbolOf(id: string): symbol {
  const [origin, text] = JSON.parse(id) as [string, string | null];
  if (origin === "registered") return Symbol.for(text as string);
  if (origin === "well-known") return Reflect.get(Symbol, text as string);
  return symbols.get(id) ?? remember(Symbol(text ?? undefined), id);
}
