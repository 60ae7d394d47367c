import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { check, parseJson, toJson } from "../schemas.ts";
import { versionMismatch, WIRE_VERSION } from "../version.ts";

/** A NATS subject, and what may be said on it. Messages are JSON. */
export interface Channel<Request, Reply = null> {
  /** Within the manager's own namespace. */
  readonly subject: string;
  readonly request: Schema.Schema<Request>;
  readonly reply: Schema.Schema<Reply>;
}

/** Asks a worker or a driver to send its next heartbeat now. */
export function wakeChannel(id: string): Channel<null> {
  return { subject: `wake.${id}`, request: Schema.Null, reply: Schema.Null };
}

const Envelope = Schema.Struct({
  version: Schema.String,
  body: Schema.optional(Schema.Unknown),
  refusal: Schema.optional(Schema.String),
});

export function seal(content: Either.Either<unknown, string>): Uint8Array {
  return toJson({
    version: WIRE_VERSION,
    ...(Either.isRight(content) ? { body: content.right } : { refusal: content.left }),
  });
}

/** Gives the message, or the reason why it or the request that it answers is refused. */
export function open<Value>(schema: Schema.Schema<Value>, bytes: Uint8Array): Either.Either<Value, string> {
  return Either.flatMap(check(Envelope, parseJson(bytes)), ({ version, body, refusal }) => {
    if (version !== WIRE_VERSION) return Either.left(versionMismatch(version));
    return refusal === undefined ? check(schema, body) : Either.left(refusal);
  });
}
