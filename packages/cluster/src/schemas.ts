import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";

/** Safe as a file name and as a NATS subject token. */
export const Id = Schema.String.pipe(Schema.pattern(/^\w[\w-]{0,199}$/));
export const Count = Schema.NonNegativeInt;
export const Positive = Schema.Int.pipe(Schema.positive());
export const Environment = Schema.Record({ key: Schema.String, value: Schema.String });

/** Checks a message. The complaint names the place that is wrong and never its value, which may be a secret. */
export function check<Value>(schema: Schema.Schema<Value>, input: unknown): Either.Either<Value, string> {
  return Either.mapLeft(ParseResult.decodeUnknownEither(schema)(input), (issue) => {
    const [{ path }] = ParseResult.ArrayFormatter.formatIssueSync(issue);
    return path.length > 0 ? `The message is malformed at "${path.join(".")}".` : "The message is malformed.";
  });
}

export function parseJson(bytes: Uint8Array): unknown {
  return Either.getOrUndefined(Either.try(() => JSON.parse(new TextDecoder().decode(bytes))));
}

export function toJson(value: unknown): Uint8Array {
  return new TextEncoder().encode(JSON.stringify(value));
}
