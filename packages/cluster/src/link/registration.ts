import * as Schema from "effect/Schema";
import { Count, Id, Positive } from "../schemas.ts";
import { Place } from "./sockets.ts";

/** All that an executor needs to find its driver. It holds a secret. */
export const DriverContact = Schema.Struct({
  applicationId: Id,
  token: Schema.String,
  place: Place,
  /** How long to wait for a silent driver. */
  timeoutMs: Positive,
});
export type DriverContact = typeof DriverContact.Type;

/** An executor's first message to its driver. */
export const Registration = Schema.Struct({
  containerId: Id,
  host: Schema.String,
  rack: Schema.optional(Schema.String),
  cores: Count,
  memoryBytes: Positive,
  place: Place,
  /** The worker's server, which goes on serving this executor's shuffle files after it has gone. */
  keeper: Schema.optional(Place),
});
export type Registration = typeof Registration.Type;

export const Welcome = Schema.Struct({
  executorId: Id,
  /** The application's settings, as they were written. */
  conf: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
});
export type Welcome = typeof Welcome.Type;
