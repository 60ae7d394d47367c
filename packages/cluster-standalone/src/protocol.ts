import {
  About,
  CommonRecord,
  Count,
  DriverContact,
  Environment,
  Id,
  Loss,
  masterChannel,
  Positive,
} from "@hibana/cluster";
import * as Schema from "effect/Schema";

// Like a worker's, an application's heartbeat says all that it knows, and so is safe to lose or to repeat.

const { Array: List, optional, Struct, TaggedStruct } = Schema;

export const Description = Struct({
  id: Id,
  name: Schema.String,
  about: optional(About),
  driver: DriverContact,
  env: Environment,
  maxCores: optional(Positive),
  maxExecutors: optional(Positive),
  /** Without it, an executor takes as many of its worker's cores as the application is given there. */
  executorCores: optional(Positive),
  executorMemoryBytes: Positive,
});
export type Description = typeof Description.Type;

export const ApplicationBeat = TaggedStruct("ApplicationBeat", {
  description: Description,
  /** Executors that are connected to the driver now, and that ever were. */
  connected: Count,
  registered: Count,
  targetExecutors: optional(Count),
  /** The losses that the last reply told of. */
  heard: List(Id),
});
export type ApplicationBeat = typeof ApplicationBeat.Type;

export const News = TaggedStruct("News", {
  executors: Count,
  cores: Count,
  /** Executors whose workers are lost. */
  lost: List(Loss),
  /** Why it has no executor. */
  waiting: optional(Schema.String),
});
export type News = typeof News.Type;

export const Master = masterChannel(ApplicationBeat, News);

export const Saved = Schema.Union(
  CommonRecord,
  TaggedStruct("Application", { order: Count, description: Description }),
);
export type Saved = typeof Saved.Type;
