import { ClusterError } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import type { NatsConnection, StreamAPI } from "nats";
import { archiveStream } from "../nats/archives.ts";
import type { NoAnswer } from "../nats/connect.ts";
import { askJetStream, ensureStream, JETSTREAM, NO_SUCH_STREAM, undefinedOn } from "../nats/jetstream.ts";
import type { Messaging } from "../nats/messaging.ts";
import { cut, pieceBytes } from "../nats/pieces.ts";
import { check, parseJson, toJson } from "../schemas.ts";

const WHOLE = 1;
/** The format of a value that is too large for one message. It lists the keys of its pieces, which join into a whole. */
const IN_PIECES = 2;
const WRONG_LAST_SEQUENCE = 10071;
const NO_SUCH_MESSAGE = 10037;

const Stored = Schema.Struct({ format: Schema.Int, value: Schema.Unknown });
const Pieces = Schema.Struct({ prefix: Schema.String, count: Schema.Int });

type Asked<Value> = Effect.Effect<Value, NoAnswer | ClusterError>;
export type Entry = readonly [key: string, bytes: Uint8Array];

/** The masters' key-value bucket in JetStream. */
export class Bucket {
  readonly #messaging: Messaging["Type"];
  readonly #name: string;
  readonly #stream: string;

  constructor(messaging: Messaging["Type"]) {
    this.#messaging = messaging;
    this.#name = `hibana-${messaging.cluster.manager}`;
    this.#stream = `KV_${this.#name}`;
  }

  /** Without `replicas`, a bucket keeps those that it has. The store of submitted code gets as many. */
  create(replicas: number | undefined): Asked<unknown> {
    const shape = { name: this.#stream, subjects: [this.#subject(">")], max_msgs_per_subject: 1 };
    return this.#ask(async (_, streams) =>
      ensureStream(streams, archiveStream(this.#messaging), await ensureStream(streams, shape, replicas)),
    );
  }

  get lastSequence(): Asked<number> {
    return this.#ask(async (_, streams) => (await streams.info(this.#stream)).state.last_seq);
  }

  /** As after a restart of NATS without its store. */
  get isGone(): Asked<boolean> {
    return this.#ask(async (_, streams) => !(await streams.info(this.#stream).catch(undefinedOn(NO_SUCH_STREAM))));
  }

  /** The rest of each key that starts with `prefix`. */
  keysUnder(prefix: string): Asked<string[]> {
    return this.#ask(async (_, streams) => {
      const { state } = await streams.info(this.#stream, { subjects_filter: this.#subject(`${prefix}>`) });
      return Object.keys(state.subjects ?? {}).map((subject) => subject.slice(this.#subject(prefix).length));
    });
  }

  read<Value>(key: string, schema: Schema.Schema<Value>): Asked<Value | undefined> {
    const sound = <Checked>(checked: Either.Either<Checked, string>): Either.Either<Checked, ClusterError> =>
      Either.mapLeft(
        checked,
        (why) => new ClusterError({ message: `Cannot read "${key}" in bucket ${this.#name}. ${why}` }),
      );
    const decode = (bytes: Uint8Array): Asked<Value | undefined> =>
      Effect.gen(this, function* () {
        if (bytes.length === 0) return undefined;
        const { format, value } = yield* sound(check(Stored, parseJson(bytes)));
        if (format === WHOLE) return yield* sound(check(schema, value));
        if (format !== IN_PIECES)
          return yield* sound(Either.left(`It has format ${format}, which is from a later Hibana.`));
        const { prefix, count } = yield* sound(check(Pieces, value));
        const pieces = yield* Effect.forEach(Array(count).keys(), (index) => this.#get(prefix + index));
        return yield* decode(Buffer.concat(pieces));
      });
    return Effect.flatMap(this.#get(key), decode);
  }

  /** What to write, in order, to give a key its value. `undefined` empties it. Any pieces go under `prefix`. */
  entriesOf(key: string, value: unknown, prefix: string): Entry[] {
    const bytes = value === undefined ? new Uint8Array() : toJson({ format: WHOLE, value });
    const pieces = cut(bytes, pieceBytes(this.#messaging.connection()));
    if (pieces.length <= 1) return [[key, bytes]];
    const head = toJson({ format: IN_PIECES, value: { prefix, count: pieces.length } });
    return [...pieces.map((piece, index): Entry => [prefix + index, piece]), [key, head]];
  }

  /** Gives the new last sequence number, or nothing if `lastSequence` was out of date. */
  write([key, bytes]: Entry, lastSequence: number): Asked<number | undefined> {
    return this.#ask((nats) =>
      nats
        .jetstream(JETSTREAM)
        .publish(this.#subject(key), bytes, { expect: { lastSequence } })
        .then(({ seq }) => seq, undefinedOn(WRONG_LAST_SEQUENCE)),
    );
  }

  /** `keys` may have wildcards. */
  purge(keys: string, throughSequence: number): Asked<unknown> {
    return this.#ask((_, streams) =>
      streams.purge(this.#stream, { filter: this.#subject(keys), seq: throughSequence + 1 }),
    );
  }

  #get(key: string): Asked<Uint8Array> {
    return this.#ask(async (_, streams) => {
      const query = { last_by_subj: this.#subject(key) };
      const message = await streams.getMessage(this.#stream, query).catch(undefinedOn(NO_SUCH_MESSAGE));
      return message?.data ?? new Uint8Array();
    });
  }

  #subject(key: string): string {
    return `$KV.${this.#name}.${key}`;
  }

  #ask<Value>(run: (nats: NatsConnection, streams: StreamAPI) => Promise<Value>): Asked<Value> {
    return askJetStream(this.#messaging, "keep the masters' state", run);
  }
}
