import type { Action } from "../actions/action.ts";
import { save } from "../actions/gather.ts";
import type {
  CsvSaveOptions,
  FolderOptions,
  RecordSaveOptions,
  SaveOptions,
  TypesOfFormat,
} from "../services/files.ts";
import { ActionRDD } from "./actions.ts";

/** Saves write one `part-NNNNN` file for each partition and then `_SUCCESS`, or leave nothing. */
export abstract class SavingRDD<T> extends ActionRDD<T> {
  /**
   * Writes files of a built-in format, or one from `plugins.formats`.
   * @example await entries.saveAs("logfmt", "out", { compression: "zstd" })
   */
  saveAs<Name extends keyof HibanaFormats>(
    format: Name,
    dir: string,
    options?: SaveOptions & TypesOfFormat<Name>["save"],
  ): Action<void> {
    return save("saveAs", this.dataset, format, dir, options);
  }

  /**
   * Writes each record as a line of text.
   * @example await lines.saveAsTextFile("out", { compression: "gzip" })
   */
  saveAsTextFile(dir: string, options?: FolderOptions): Action<void> {
    return save("saveAsTextFile", this.dataset, "text", dir, options);
  }

  /**
   * Writes each record as a line of JSON.
   * @example await events.saveAsJsonLines("out", { partitionBy: ["day"], mode: "overwrite" })
   */
  saveAsJsonLines(dir: string, options?: RecordSaveOptions): Action<void> {
    return save("saveAsJsonLines", this.dataset, "jsonLines", dir, options);
  }

  /**
   * Writes objects or arrays as rows of CSV.
   * @example await totals.saveAsCsv("out")
   */
  saveAsCsv(dir: string, options?: CsvSaveOptions): Action<void> {
    return save("saveAsCsv", this.dataset, "csv", dir, options);
  }

  /**
   * Writes objects as Parquet, with one schema for all parts.
   * @example await events.saveAsParquet("s3://bucket/events")
   */
  saveAsParquet(dir: string, options?: SaveOptions): Action<void> {
    return save("saveAsParquet", this.dataset, "parquet", dir, options);
  }

  /**
   * Writes records of any type exactly, for `sc.objectFile` to read.
   * @example await model.saveAsObjectFile("out")
   */
  saveAsObjectFile(dir: string, options?: FolderOptions): Action<void> {
    return save("saveAsObjectFile", this.dataset, "object", dir, options);
  }
}
