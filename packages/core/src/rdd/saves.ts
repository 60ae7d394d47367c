import type { Action } from "../actions/action.ts";
import { type Destination, save, saveTo, saveToPostgres } from "../actions/saves.ts";
import type {
  CsvSaveOptions,
  FolderOptions,
  RecordSaveOptions,
  SaveOptions,
  SaveResult,
  TypesOfFormat,
} from "../services/files.ts";
import type { PostgresSaveOptions } from "../services/postgres.ts";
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
  ): Action<SaveResult> {
    return save("saveAs", this.dataset, format, dir, options);
  }

  /**
   * Writes each record as a line of text.
   * @example await lines.saveAsTextFile("out", { compression: "gzip" })
   */
  saveAsTextFile(dir: string, options?: FolderOptions): Action<SaveResult> {
    return save("saveAsTextFile", this.dataset, "text", dir, options);
  }

  /**
   * Writes each record as a line of JSON.
   * @example await events.saveAsJsonLines("out", { partitionBy: ["day"], mode: "overwrite" })
   */
  saveAsJsonLines(dir: string, options?: RecordSaveOptions): Action<SaveResult> {
    return save("saveAsJsonLines", this.dataset, "jsonLines", dir, options);
  }

  /**
   * Writes objects or arrays as rows of CSV.
   * @example await totals.saveAsCsv("out")
   */
  saveAsCsv(dir: string, options?: CsvSaveOptions): Action<SaveResult> {
    return save("saveAsCsv", this.dataset, "csv", dir, options);
  }

  /**
   * Writes objects as Parquet, with one schema for all parts.
   * @example await events.saveAsParquet("s3://bucket/events")
   */
  saveAsParquet(dir: string, options?: SaveOptions): Action<SaveResult> {
    return save("saveAsParquet", this.dataset, "parquet", dir, options);
  }

  /**
   * Writes records of any type exactly, for `sc.objectFile` to read.
   * @example await model.saveAsObjectFile("out")
   */
  saveAsObjectFile(dir: string, options?: FolderOptions): Action<SaveResult> {
    return save("saveAsObjectFile", this.dataset, "object", dir, options);
  }

  /**
   * Writes objects as rows of a PostgreSQL table, in one transaction.
   * @example await totals.saveToPostgres("postgres://etl@db/shop", "totals", { mode: "upsert", key: "day" })
   */
  saveToPostgres(url: string, table: string, options?: PostgresSaveOptions): Action<SaveResult> {
    return saveToPostgres(this.dataset, url, table, options);
  }

  /**
   * Saves to a destination of your own, all or nothing: tasks stage partitions, and the driver publishes one of each.
   * @example await rows.saveTo({ write: (rows, task) => stage(rows, task.taskAttemptId), commit: publish, abort: discard })
   */
  saveTo<Result, Value = void>(destination: Destination<T, Result, Value>): Action<Value> {
    return saveTo(this.dataset, destination);
  }
}
