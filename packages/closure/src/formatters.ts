import { orElse } from "@hibana/runtime";
import { Refusal } from "./errors.ts";
import { instrumentation } from "./instrumentation.ts";
import type { ObjectKind } from "./kinds.ts";

interface Formatter {
  resolvedOptions(): { readonly locale: string; readonly timeZone?: string };
  format?(sample: number): string;
}

const TYPES =
  "Collator DateTimeFormat NumberFormat PluralRules ListFormat Segmenter RelativeTimeFormat DisplayNames DurationFormat";
const SAMPLES = [0, -0.5, 1234.5678, 999_999_999_999.5, 1_703_430_245_678];

function behaviourOf(formatter: Formatter): string {
  return JSON.stringify([
    formatter.resolvedOptions(),
    SAMPLES.map((sample) => orElse(() => formatter.format?.(sample))),
  ]);
}

/** `resolvedOptions()` describes the pattern that was chosen, and asking for that again may choose another. */
function* candidates(formatter: Formatter): Generator<object> {
  const { locale, timeZone, ...resolved } = formatter.resolvedOptions();
  const given = instrumentation.formatterOptions.get(formatter);
  if (given) yield { ...given, locale, timeZone };
  // An `hour12` beside an `hourCycle` would override it.
  const options = { ...resolved, locale, timeZone, hour12: undefined };
  yield options;
  if ("month" in resolved) for (const month of ["long", "short", "narrow"]) yield { ...options, month };
}

function formatterKind(type: new (locale: string, options: object) => Formatter): ObjectKind {
  const create = (json: string): Formatter => {
    const options = JSON.parse(json);
    return new type(options.locale, options);
  };
  const known = new WeakMap<Formatter, string>();
  function head(formatter: Formatter): [string] {
    const isFaithful = (json: string): boolean => orElse(() => behaviourOf(create(json))) === behaviourOf(formatter);
    const json =
      known.get(formatter) ??
      candidates(formatter)
        .map((options) => JSON.stringify(options))
        .find(isFaithful);
    if (json === undefined) {
      throw new Refusal(
        `an Intl.${type.name} whose options cannot be read,`,
        `Write new Intl.${type.name}(…) in your own code.`,
      );
    }
    known.set(formatter, json);
    return [json];
  }
  return { prototype: type.prototype, head, create };
}

export const FORMATTER_KINDS: readonly ObjectKind[] = TYPES.split(" ").map((name) =>
  formatterKind(Reflect.get(Intl, name)),
);
