/** One configuration key. `Input` is what users may write, and `Value` is what the engine reads. */
export interface Setting<Value, Input = Value> {
  readonly doc: string;
  /** Describes the valid values, to follow "expected". */
  readonly expects: string;
  /** Written as a user would write it. */
  readonly fallback: Input | undefined;
  /** Whether to keep the value out of logs and pages. */
  readonly secret?: boolean;
  /** For an enumeration, the values to suggest. */
  readonly choices?: readonly string[];
  /** Gives `undefined` for a bad value. */
  parse(input: unknown): Value | undefined;
  /** Never set: it only carries the type that readers get. */
  readonly value?: Value;
}

/** A setting that reads as `undefined` when it has no default and is not set. */
type Defaulted<Value, Input, Fallback> = Setting<Fallback extends undefined ? Value | undefined : Value, Input>;

function numeric(input: unknown): number {
  if (typeof input === "number") return input;
  return typeof input === "string" && input.trim() !== "" ? Number(input) : Number.NaN;
}

function setting<Value, Input, Fallback extends Input | undefined>(
  fallback: Fallback,
  doc: string,
  expects: string,
  parse: (input: unknown) => Value | undefined,
): Defaulted<Value, Input, Fallback> {
  return { doc, expects, fallback, parse } as Defaulted<Value, Input, Fallback>;
}

export function text<F extends string | undefined>(fallback: F, doc: string): Defaulted<string, string, F> {
  return setting(fallback, doc, "text", (input) => (typeof input === "string" ? input : undefined));
}

export function secret(doc: string): Setting<string | undefined, string> {
  return { ...text(undefined, doc), secret: true };
}

export function flag(fallback: boolean, doc: string): Setting<boolean> {
  const values = new Map([
    ["true", true],
    ["false", false],
  ]);
  return setting(fallback, doc, "true or false", (input) => values.get(String(input).toLowerCase()));
}

export function integer<F extends number | undefined>(fallback: F, doc: string, min = 0): Defaulted<number, number, F> {
  return setting(fallback, doc, `a whole number, ${min} or more`, (input) => {
    const value = numeric(input);
    return Number.isSafeInteger(value) && value >= min ? value : undefined;
  });
}

export function decimal(fallback: number, doc: string, min: number, max = Infinity): Setting<number> {
  const expects = max === Infinity ? `a number, ${min} or more` : `a number from ${min} to ${max}`;
  return setting(fallback, doc, expects, (input) => {
    const value = numeric(input);
    return value >= min && value <= max ? value : undefined;
  });
}

export function oneOf<const Choice extends string>(
  choices: readonly Choice[],
  fallback: NoInfer<Choice>,
  doc: string,
): Setting<Choice> {
  const parse = (input: unknown): Choice | undefined =>
    choices.find((choice) => choice.toLowerCase() === String(input).toLowerCase());
  return { doc, expects: `one of ${choices.join(", ")}`, fallback, choices, parse };
}

function withUnits(units: ReadonlyMap<string, number>): (input: unknown) => number | undefined {
  return (input) => {
    const [, amount, unit] = /^(\d+(?:\.\d+)?)\s*([a-z]*)$/.exec(String(input).trim().toLowerCase()) ?? [];
    const scale = units.get(unit);
    return scale === undefined ? undefined : Math.round(Number(amount) * scale);
  };
}

const byteUnits = new Map([
  ["", 1],
  ["b", 1],
  ...["k", "m", "g", "t"].flatMap((prefix, power) =>
    ["", "b", "ib"].map((suffix): [string, number] => [prefix + suffix, 1024 ** (power + 1)]),
  ),
]);

/** Read as bytes. */
export function size<F extends string | undefined>(
  fallback: F,
  doc: string,
  minimum = "0",
): Defaulted<number, string | number, F> {
  const bytes = withUnits(byteUnits);
  const expects = `a size such as "512m" or "2g"${minimum === "0" ? "" : `, at least ${minimum}`}`;
  return setting(fallback, doc, expects, (input) => {
    const value = bytes(input);
    return value !== undefined && value >= (bytes(minimum) ?? 0) ? value : undefined;
  });
}

const timeUnits = new Map(Object.entries({ "": 1, ms: 1, s: 1e3, m: 6e4, min: 6e4, h: 36e5, d: 864e5 }));

/** Read as milliseconds. */
export function duration<F extends string | undefined>(
  fallback: F,
  doc: string,
): Defaulted<number, string | number, F> {
  return setting(fallback, doc, 'a time such as "200ms", "3s" or "1h"', withUnits(timeUnits));
}
