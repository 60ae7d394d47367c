import { isSchema } from "@hibana/closure";
import { type Waiting, wait } from "@hibana/task";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { settle } from "./settle.ts";

/** Stands where a record should be. */
export class Refusal {
  readonly reason: string;

  constructor(reason: string) {
    this.reason = reason;
  }
}

/** Replaces each record with what the schema makes of it, or with a `Refusal`. */
export type Validate = (records: unknown[]) => Waiting<void>;

type Check = StandardSchemaV1.Props["validate"];

/** Effect is loaded only for a schema made with it, and so by a thread that has loaded it already. */
async function fromEffect(schema: object, direction: "decode" | "encode"): Promise<Check> {
  const [Schema, ParseResult] = await Promise.all([import("effect/Schema"), import("effect/ParseResult")]);
  const codec = schema as unknown as typeof Schema.Unknown;
  const run = direction === "decode" ? ParseResult.decodeUnknownEither(codec) : ParseResult.encodeUnknownEither(codec);
  return (value) => {
    const result = run(value);
    if (result._tag === "Right") return { value: result.right };
    return { issues: ParseResult.ArrayFormatter.formatIssueSync(result.left) };
  };
}

export function* validatorOf(schema: unknown, direction: "decode" | "encode"): Waiting<Validate | undefined> {
  if (!isSchema(schema)) return undefined;
  const isEffect = Symbol.for("effect/Schema") in schema && (direction === "encode" || !("~standard" in schema));
  const standard = isEffect
    ? { validate: yield* wait(fromEffect(schema, direction)) }
    : (schema as StandardSchemaV1)["~standard"];
  return function* (records) {
    for (let index = 0; index < records.length; index++) {
      if (records[index] instanceof Refusal) continue;
      const pending = standard.validate(records[index]);
      const result = pending instanceof Promise ? yield* settle(pending) : pending;
      const reasons = result.issues?.slice(0, 3).map(({ path = [], message }) => {
        const field = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
        return field ? `${field}: ${message}` : message;
      });
      records[index] = reasons ? new Refusal(reasons.join("; ")) : (result as { value: unknown }).value;
    }
  };
}
