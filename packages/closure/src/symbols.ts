let processId: string | undefined;
let idCount = 0;

/** A string that no other thread or process makes. */
export function uniqueId(): string {
  processId ??= crypto.randomUUID().slice(-12);
  return `${processId}-${idCount++}`;
}

const ids = new Map<symbol, string>();
const symbols = new Map<string, symbol>();

/** A symbol has one id, and an id has one symbol in each thread, so `===` holds between shipments. */
export function symbolId(symbol: symbol): string {
  const key = Symbol.keyFor(symbol);
  if (key !== undefined) return JSON.stringify(["registered", key]);
  const name = symbol.description?.replace(/^Symbol\./, "") ?? "";
  if (Reflect.get(Symbol, name) === symbol) return JSON.stringify(["well-known", name]);
  const id = ids.get(symbol) ?? JSON.stringify([uniqueId(), symbol.description]);
  ids.set(symbol, id);
  symbols.set(id, symbol);
  return id;
}

export function symbolOf(id: string): symbol {
  const [origin, text] = JSON.parse(id) as [string, string | null];
  if (origin === "registered") return Symbol.for(text as string);
  if (origin === "well-known") return Reflect.get(Symbol, text as string);
  const symbol = symbols.get(id) ?? Symbol(text ?? undefined);
  symbols.set(id, symbol);
  return symbol;
}
