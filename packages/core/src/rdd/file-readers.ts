import * as Effect from "effect/Effect";
import { type Action, action, command } from "../actions/action.ts";
import { checkOptions } from "../driver/checks.ts";
import type { Driver } from "../driver/driver.ts";
import { Misuse } from "../driver/origin.ts";
import { sourceTypesOf } from "../lineage/source-types.ts";
import { files } from "../lineage/sources.ts";
import type {
  BadRecord,
  ColumnTypes,
  CsvOptions,
  FileOptions,
  ListedFile,
  ParquetOptions,
  Paths,
  ReadOptions,
  RecordOf,
  TextOptions,
  TypesOfFormat,
} from "../services/files.ts";
import { RDD } from "./rdd.ts";

// A call that names its row type infers no options, so `"keep"` has an overload of its own.
type Keeping = { readonly onBadRecord: "keep" };
type Kept = { readonly badRecord: BadRecord };

/** A context's file sources. A path is a file, a folder, a glob, an `s3://` URL or a list of them. */
export abstract class FileReaders {
  /** The engine's view of this context. */
  readonly driver: Driver;

  constructor(driver: Driver) {
    this.driver = driver;
  }

  /**
   * The records of files in a built-in format, or one from `plugins.formats`.
   * @example sc.read("logfmt", "logs/*.gz", { onBadRecord: "skip" })
   */
  read<Name extends keyof HibanaFormats, const Options extends ReadOptions & TypesOfFormat<Name>["read"]>(
    format: Name,
    paths: Paths,
    options?: Options,
  ): RDD<RecordOf<Options, TypesOfFormat<Name>["row"]>> {
    return this.files("read", format, paths, options);
  }

  /**
   * The lines of text files.
   * @example sc.textFile("logs/*.log.gz")
   */
  textFile<const Name extends string>(
    paths: Paths,
    options: TextOptions & { readonly pathField: Name },
  ): RDD<Record<"value" | Name, string>>;
  textFile(paths: Paths, options?: number | TextOptions): RDD<string>;
  textFile(paths: Paths, options?: number | TextOptions): RDD<unknown> {
    return this.files("textFile", "text", paths, options);
  }

  /**
   * Each file's path and text.
   * @example sc.wholeTextFiles("docs")
   */
  wholeTextFiles(paths: Paths, options?: number | TextOptions): RDD<[path: string, text: string]> {
    return this.files("wholeTextFiles", "wholeText", paths, options);
  }

  /**
   * Each file's path and bytes.
   * @example sc.binaryFiles("images/*.png")
   */
  binaryFiles(paths: Paths, options?: number | FileOptions): RDD<[path: string, bytes: Uint8Array]> {
    return this.files("binaryFiles", "binary", paths, options);
  }

  /**
   * The records that `saveAsObjectFile` wrote.
   * @example sc.objectFile<Point>("points")
   */
  objectFile<T = unknown>(paths: Paths, options?: number | FileOptions): RDD<T> {
    return this.files("objectFile", "object", paths, options);
  }

  /**
   * One JSON value for each line.
   * @example sc.jsonLines("events", { schema: Event })
   */
  jsonLines<T = unknown, const Options extends ReadOptions = ReadOptions>(
    paths: Paths,
    options: Options & Keeping,
  ): RDD<RecordOf<Options, T> | Kept>;
  jsonLines<T = unknown, const Options extends ReadOptions = ReadOptions>(
    paths: Paths,
    options?: Options,
  ): RDD<RecordOf<Options, T>>;
  jsonLines(paths: Paths, options?: ReadOptions): RDD<unknown> {
    return this.files("jsonLines", "jsonLines", paths, options);
  }

  /**
   * The items of a top-level array, or JSON documents in sequence. They are streamed, but a file is not cut.
   * @example sc.json("export.json")
   */
  json<T = unknown, const Options extends ReadOptions = ReadOptions>(
    paths: Paths,
    options: Options & Keeping,
  ): RDD<RecordOf<Options, T> | Kept>;
  json<T = unknown, const Options extends ReadOptions = ReadOptions>(
    paths: Paths,
    options?: Options,
  ): RDD<RecordOf<Options, T>>;
  json(paths: Paths, options?: ReadOptions): RDD<unknown> {
    return this.files("json", "json", paths, options);
  }

  /**
   * Rows as objects keyed by the header. Values are strings unless a `schema` says otherwise.
   * @example sc.csv("orders.csv")
   */
  csv<T = Record<string, string>, const Options extends CsvOptions = CsvOptions>(
    paths: Paths,
    options: Options & Keeping,
  ): RDD<RecordOf<Options, Options extends { readonly header: false } ? string[] : T> | Kept>;
  csv<T = Record<string, string>, const Options extends CsvOptions = CsvOptions>(
    paths: Paths,
    options?: Options,
  ): RDD<RecordOf<Options, Options extends { readonly header: false } ? string[] : T>>;
  csv(paths: Paths, options?: ReadOptions): RDD<unknown> {
    return this.files("csv", "csv", paths, options);
  }

  /**
   * Rows as objects.
   * @example sc.parquet("events", { columns: ["user", "time"] })
   */
  parquet<T = Record<string, unknown>, const Options extends ParquetOptions = ParquetOptions>(
    paths: Paths,
    options: Options & Keeping,
  ): RDD<RecordOf<Options, T> | Kept>;
  parquet<T = Record<string, unknown>, const Options extends ParquetOptions = ParquetOptions>(
    paths: Paths,
    options?: Options,
  ): RDD<RecordOf<Options, T>>;
  parquet(paths: Paths, options?: ReadOptions): RDD<unknown> {
    return this.files("parquet", "parquet", paths, options);
  }

  /**
   * The files that a reader of these paths would read, in its order.
   * @example await sc.listFiles("logs/*.gz")
   */
  listFiles(paths: Paths, options: Pick<FileOptions, "modifiedAfter"> = {}): Action<ListedFile[]> {
    const given = Array.isArray(paths) ? [...paths] : paths;
    return command("listFiles", this.driver, () => {
      const { modifiedAfter: after } = checkOptions(options, ["modifiedAfter"]);
      if (after !== undefined && !(after instanceof Date && after.toJSON())) {
        throw new Misuse("modifiedAfter must be a valid Date.");
      }
      const listed = this.driver.services.files.list(given);
      return Effect.map(listed, (all) => all.filter(({ modified }) => !after || modified > after));
    });
  }

  /**
   * The types of the columns that `parquet` gives for these paths, in the form that a save takes.
   * @example await rows.saveAsParquet("copy", { schema: await sc.parquetSchema("events") })
   */
  parquetSchema(paths: Paths): Action<ColumnTypes> {
    const dataset = files(this.driver, "parquetSchema", "parquet", paths);
    return action("parquetSchema", dataset, () => {
      const [types] = sourceTypesOf(dataset).columns;
      if (!types) throw new Misuse(`there is no readable Parquet file in ${paths}.`);
      return Effect.succeed(types);
    });
  }

  private files<T>(operation: string, format: string, paths: Paths, options?: number | ReadOptions): RDD<T> {
    const given = typeof options === "number" ? { minPartitions: options } : options;
    return new RDD(files(this.driver, operation, format, paths, given));
  }
}
