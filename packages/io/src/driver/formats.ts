import { loadExport, type ModuleRef } from "@hibana/closure";
import { didYouMean, type FormatRef, type Settings, UsageError } from "@hibana/core";
import { preview } from "@hibana/records";
import * as Effect from "effect/Effect";
import type { Format } from "../format.ts";
import type { OptionRules } from "../options.ts";
import { messageOf } from "../settle.ts";
import type { StoreRef } from "../stores/connect.ts";
import type { Stores } from "./volume.ts";

export const builtInFormats: Catalog["formats"] = {
  text: { module: "@hibana/io/formats/text", export: "text" },
  jsonLines: { module: "@hibana/io/formats/json-lines", export: "jsonLines" },
  json: { module: "@hibana/io/formats/json", export: "json" },
  csv: { module: "@hibana/io/formats/csv", export: "csv" },
  parquet: { module: "@hibana/io/formats/parquet", export: "parquet" },
  object: { module: "@hibana/io/formats/objects", export: "objects" },
  wholeText: { module: "@hibana/io/formats/whole-files", export: "wholeText" },
  binary: { module: "@hibana/io/formats/whole-files", export: "binary" },
};

/** What a task needs of a format: where to load it from, and the values of its settings. */
export interface TaskFormat {
  readonly format: ModuleRef;
  readonly settings: Readonly<Record<string, unknown>>;
}

/** What the driver reads and saves with. */
export interface Catalog {
  readonly config: Settings;
  readonly stores: Stores;
  readonly formats: Readonly<Record<string, FormatRef>>;
}

export type LoadedFormat = readonly [format: Format, forTasks: TaskFormat];

/** Without the options or settings, which may be secret. */
const refOf = (plugin: ModuleRef): ModuleRef => ({ module: plugin.module, export: plugin.export });

/** Runs a format's own code on the driver. */
export function orUsageError<Value>(run: () => Value | Promise<Value>): Effect.Effect<Value, UsageError> {
  return Effect.tryPromise({
    try: async () => run(),
    catch: (cause) => new UsageError({ message: messageOf(cause), cause }),
  });
}

export function loadFormat(
  { config, formats }: Catalog,
  name: string,
  use: "read" | "write",
): Effect.Effect<LoadedFormat, UsageError> {
  return orUsageError(async () => {
    if (!Object.hasOwn(formats, name)) {
      throw new Error(`plugins.formats has no format "${name}".${didYouMean(String(name), Object.keys(formats))}`);
    }
    const ref = refOf(formats[name]);
    const format = (await loadExport(ref)) as Format;
    if (!format?.[use]) throw new Error(`The format "${name}" cannot ${use} files.`);
    const settings = Object.keys(formats[name].settings ?? {}).map((key) => [key, config.get(key as never)]);
    return [format, { format: ref, settings: Object.fromEntries(settings) }] as const;
  });
}

/** The modules that must reach task threads, as the imports of a dataset's code do. */
export function importsOf({ format }: TaskFormat, stores: readonly StoreRef[]): ModuleRef[] {
  return [format, ...stores.filter((ref) => ref !== "local").map(refOf)];
}

export function checkOptions(options: object, rules: OptionRules): Effect.Effect<void, UsageError> {
  const allowed = Object.keys(rules);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!allowed.includes(name)) {
      const hint = didYouMean(name, allowed) || ` The options are ${allowed.join(", ")}.`;
      return new UsageError({ message: `There is no option "${name}" here.${hint}` });
    }
    const [expects, accepts] = rules[name];
    if (accepts(value)) continue;
    return new UsageError({ message: `Bad value ${preview(value)} for "${name}": expected ${expects}.` });
  }
  return Effect.void;
}
