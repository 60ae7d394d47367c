import type { Driver } from "../driver/driver.ts";
import { files } from "../lineage/sources.ts";
import type {
  CsvOptions,
  FileOptions,
  JsonLinesOptions,
  ParquetOptions,
  Paths,
  ReadFormat,
  ReadOptions,
  RecordOf,
  TextOptions,
} from "../services/files.ts";
import { RDD } from "./rdd.ts";

/** A context's file sources. A path is a file, a folder, a glob, an `s3://` URL or a list of them. */
export abstract class FileReaders {
  /** The engine's view of this context. */
  readonly driver: Driver;

  constructor(driver: Driver) {
    this.driver = driver;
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
    return this.read("textFile", "text", paths, options);
  }

  /**
   * Each file's path and text.
   * @example sc.wholeTextFiles("docs")
   */
  wholeTextFiles(paths: Paths, options?: number | TextOptions): RDD<[path: string, text: string]> {
    return this.read("wholeTextFiles", "wholeText", paths, options);
  }

  /**
   * Each file's path and bytes.
   * @example sc.binaryFiles("images/*.png")
   */
  binaryFiles(paths: Paths, options?: number | FileOptions): RDD<[path: string, bytes: Uint8Array]> {
    return this.read("binaryFiles", "binary", paths, options);
  }

  /**
   * The records that `saveAsObjectFile` wrote.
   * @example sc.objectFile<Point>("points")
   */
  objectFile<T = unknown>(paths: Paths, options?: number | FileOptions): RDD<T> {
    return this.read("objectFile", "object", paths, options);
  }

  /**
   * One JSON value for each line.
   * @example sc.jsonLines("events", { schema: Event })
   */
  jsonLines<T = unknown, const Options extends JsonLinesOptions = JsonLinesOptions>(
    paths: Paths,
    options?: Options,
  ): RDD<RecordOf<Options, T>> {
    return this.read("jsonLines", "jsonLines", paths, options);
  }

  /**
   * Rows as objects keyed by the header. Values are strings unless a `schema` says otherwise.
   * @example sc.csv("orders.csv")
   */
  csv<T = Record<string, string>, const Options extends CsvOptions = CsvOptions>(
    paths: Paths,
    options?: Options,
  ): RDD<RecordOf<Options, Options extends { readonly header: false } ? string[] : T>> {
    return this.read("csv", "csv", paths, options);
  }

  /**
   * Rows as objects.
   * @example sc.parquet("events", { columns: ["user", "time"] })
   */
  parquet<T = Record<string, unknown>, const Options extends ParquetOptions = ParquetOptions>(
    paths: Paths,
    options?: Options,
  ): RDD<RecordOf<Options, T>> {
    return this.read("parquet", "parquet", paths, options);
  }

  private read<T>(operation: string, format: ReadFormat, paths: Paths, options?: number | ReadOptions): RDD<T> {
    const given = typeof options === "number" ? { minPartitions: options } : options;
    return new RDD(files(this.driver, operation, format, paths, given));
  }
}
