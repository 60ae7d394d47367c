import "@hibana/closure/autoload";

export type { ClusterLayer, ClusterProvider } from "@hibana/cluster";
export {
  type Accumulator,
  type Action,
  type Broadcast,
  CaptureError,
  ClusterError,
  type Coalescer,
  type Conf,
  ConfigError,
  DatabaseError,
  type Destination,
  FileError,
  type HibanaContext,
  type HibanaError,
  type HibanaEvent,
  JobAbortedError,
  JobCancelledError,
  type ListedFile,
  type MapAsyncOptions,
  type PostgresOptions,
  type PostgresSaveOptions,
  RDD,
  type SaveResult,
  type Source,
  type Stats,
  TaskFailedError,
  UsageError,
} from "@hibana/core";
export { registerType, type TypeCodec } from "@hibana/records";
export {
  type ExecutorLocal,
  executorLocal,
  HashPartitioner,
  type Partitioner,
  RangePartitioner,
  StorageLevel,
  TaskContext,
} from "@hibana/task";
export { applicationLayer } from "./application.ts";
export { contextFromLayer, createContext, makeContext, type RequiredServices } from "./context.ts";
export { executorServices } from "./executor-services.ts";
export { type ContextOptions, defineConfig } from "./options.ts";
export type { Plugins } from "./plugins.ts";
