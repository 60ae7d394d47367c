import { isSchema } from "@hibana/closure";
import type { ParquetOptions } from "@hibana/core";
import { wait } from "@hibana/task";
import type { Format } from "../format.ts";
import { isNameList, oneOf } from "../options.ts";
import { type Columns, NULL, parseType } from "../parquet/types.ts";
import { unifier } from "../parquet/unify.ts";

/** The libraries load only where they are used, which spares the driver. */
export const parquet: Format<unknown, ParquetOptions, { readonly columns: Columns }> = {
  *read(split) {
    const { file, options, start, end } = split;
    if (file.size === 0) return;
    const { readRows } = yield* wait(import("../parquet/reader.ts"));
    const columns = options.columns?.filter((name) => !split.fields.some(([field]) => field === name));
    const owns = (position: number): boolean => position >= start && (position < end || end === file.size);
    yield* readRows(split, { columns, timestamps: options.timestamps, within: [0, file.size], owns }, split.emit);
  },
  readOptions: { columns: ["a list of distinct names", isNameList], timestamps: oneOf("exact", "date", "string") },
  sharedOptions: ["schema", "onBadRecord", "pathField", "folderTypes"],
  typesFolders: true,
  splittable: true,
  waits: true,
  ownsCompression: true,
  write: async ({ output, options }) =>
    (await import("../parquet/writer.ts")).parquetEncoder(output, options.columns, options.compression),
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
  keepsEmpty: ({ columns }, partition) => partition === 0 && columns.type.kind === "struct",
  unifier,
};
