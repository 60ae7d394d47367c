import type { Settings } from "./config.ts";

/** One configuration key. `Input` is what users may write, and `Value` is what the engine reads. */
export interface Setting<Value, Input = Value> {
  readonly doc: string;
  /** Describes the valid values, to follow "expected". */
  readonly expects: string;
  /** Written as a user would write it. */
  readonly fallback: Fallback<Input>;
  /** Whether to keep the value out of logs and pages. */
  readonly secret?: boolean;
  /** For an enumeration, the values to suggest. */
  readonly choices?: readonly string[];
  /** Gives plain data, which can travel to executors, or `undefined` for a bad value. */
  parse(input: unknown): Value | undefined;
  /** Never set: they only carry the types that writers give and readers get. */
  readonly types?: { readonly input: Input; readonly value: Value };
}

/** What a package or a plugin declares. A key that ends in `.*` stands for a family, such as `executorEnv.PATH`. */
export type SettingTable = Readonly<Record<string, Setting<unknown>>>;

const builtIn = new Map<string, Setting<unknown>>();

/** What the packages that are loaded have declared. */
export const builtInSettings: ReadonlyMap<string, Setting<unknown>> = builtIn;

/** For Hibana's own packages. A plugin's settings count only in the contexts that it is plugged into. */
export function declareSettings<Table extends SettingTable>(table: Table): Table {
  for (const [key, setting] of Object.entries(table)) builtIn.set(key, setting);
  return table;
}

/** A default that depends on other settings or on the machine. `rule` says how, for the manual. */
export class Derived<Input> {
  readonly rule: string;
  readonly from: (settings: Settings) => Input;

  constructor(rule: string, from: (settings: Settings) => Input) {
    this.rule = rule;
    this.from = from;
  }
}

/**
 * Give `from` a return type if it reads other settings, or the table's type would depend on itself.
 * @example integer(derived("twice task.maxFailures", (settings): number => 2 * settings.get("task.maxFailures")), "…")
 */
export function derived<Input>(rule: string, from: (settings: Settings) => Input): Derived<Input> {
  return new Derived(rule, from);
}

/** The default of a setting that follows another, which must itself have a default. */
export function sameAs(key: string): Derived<never> {
  return derived(key, (settings) => settings.inputOf(key) as never);
}

/** A setting that reads as `undefined` until it is set. `rule` says what happens then. */
export function unset(rule: string): Derived<undefined> {
  return derived(rule, () => undefined);
}

type Fallback<Input> = Input | Derived<Input | undefined> | undefined;

/** A setting that reads as `undefined` when it has no default and is not set. */
type Defaulted<Value, Input, F> = Setting<
  undefined extends (F extends Derived<infer Given> ? Given : F) ? Value | undefined : Value,
  Input
>;

function numeric(input: unknown): number {
  if (typeof input === "number") return input;
  return typeof input === "string" && input.trim() !== "" ? Number(input) : Number.NaN;
}

function setting<Value, Input, F extends Fallback<Input>>(
  fallback: F,
  doc: string,
  expects: string,
  parse: (input: unknown) => Value | undefined,
): Defaulted<Value, Input, F> {
  return { doc, expects, fallback, parse } as Defaulted<Value, Input, F>;
}

export function text<F extends Fallback<string>>(fallback: F, doc: string): Defaulted<string, string, F> {
  return setting(fallback, doc, "text", (input) => (typeof input === "string" ? input : undefined));
}

export function secret(doc: string, fallback?: Fallback<string>): Setting<string | undefined, string> {
  return { ...text(fallback, doc), secret: true };
}

export function flag(fallback: boolean | Derived<boolean>, doc: string): Setting<boolean> {
  const values = new Map(Object.entries({ true: true, false: false }));
  return setting(fallback, doc, "true or false", (input) => values.get(String(input).toLowerCase()));
}

export function integer<F extends Fallback<number>>(fallback: F, doc: string, min = 0): Defaulted<number, number, F> {
  return setting(fallback, doc, `a whole number, ${min} or more`, (input) => {
    const value = numeric(input);
    return Number.isSafeInteger(value) && value >= min ? value : undefined;
  });
}

export function decimal<F extends Fallback<number>>(
  fallback: F,
  doc: string,
  min: number,
  max = Infinity,
): Defaulted<number, number | string, F> {
  const expects = max === Infinity ? `a number, ${min} or more` : `a number from ${min} to ${max}`;
  return setting(fallback, doc, expects, (input) => {
    const value = numeric(input);
    return value >= min && value <= max ? value : undefined;
  });
}

export function oneOf<const Choice extends string>(
  choices: readonly Choice[],
  fallback: NoInfer<Choice | Derived<Choice>>,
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
export function size<F extends Fallback<string | number>>(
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
export function duration<F extends Fallback<string | number>>(
  fallback: F,
  doc: string,
): Defaulted<number, string | number, F> {
  return setting(fallback, doc, 'a time such as "200ms", "3s" or "1h"', withUnits(timeUnits));
}
