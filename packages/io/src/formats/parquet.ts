import { isSchema } from "@hibana/closure";
import { wait } from "@hibana/task";
import type { Format } from "../format.ts";
import { isNameList, oneOf } from "../options.ts";
import type { ReadAs } from "../parquet/survey.ts";
import { type Columns, NULL, parseType } from "../parquet/types.ts";
import { unifier } from "../parquet/unify.ts";

let reader: typeof import("../parquet/reader.ts") | undefined;

/** The libraries load only where they are used, which spares the driver. */
export const parquet: Format<unknown, ReadAs, { readonly columns: Columns }> = {
  *read(split) {
    if (split.file.size === 0) return;
    reader ??= yield* wait(import("../parquet/reader.ts"));
    yield* reader.readSplit(split);
  },
  survey: async (files, options) => (await import("../parquet/survey.ts")).survey(files, options),
  readOptions: {
    columns: ["a list of distinct names", isNameList],
    decimals: oneOf("number", "string"),
    timestamps: oneOf("exact", "date", "string"),
  },
  sharedOptions: ["schema", "onBadRecord", "pathField", "folderTypes"],
  typesFolders: true,
  splittable: true,
  waits: true,
  ownsCompression: true,
  write: async (part) => (await import("../parquet/writer.ts")).parquetEncoder(part),
  saveOptions: { schema: ["whatever `prepare` accepts", () => true] },
  extension: ".parquet",
  /** Gives what is known of the columns before any record is seen. */
  async prepare({ schema, partitionBy }) {
    if (schema === undefined) return { columns: { type: NULL, isFixed: false } };
    const isFixed = !isSchema(schema);
    const type = isFixed
      ? parseType(schema, "schema")
      : (await import("../parquet/effect-types.ts")).typeOfEffectSchema(schema);
    if (type.kind === "struct") {
      const fields = type.fields.filter(([name]) => !partitionBy.includes(name));
      return { columns: { type: { kind: "struct", fields }, isFixed } };
    }
    if (!isFixed) return { columns: { type: NULL, isFixed } };
    throw new Error(`A Parquet "schema" must be an object of column types, an Effect Schema or a Standard Schema.`);
  },
  // Other tools cannot read a part that has no columns.
  keepsEmpty: ({ columns, sources }, partition) =>
    partition === 0 && (columns.type.kind === "struct" || !!sources?.areUnchanged),
  unifier,
};
