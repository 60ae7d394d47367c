import { ClusterError, Config } from "@hibana/core";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { NatsConnection, NatsError } from "nats";
import type { NoAnswer } from "../nats/connect.ts";
import { Messaging } from "../nats/messaging.ts";
import { check, parseJson, toJson } from "../schemas.ts";

// The lease and the leader's records share one key-value bucket. Every write names the bucket's last sequence number, so
// the write that takes the lease also makes every later write by the old leader fail.

const FORMAT = 1;
const LEASE = "lease";
const RECORD = "record.";
const POLL_MS = 200;
const JETSTREAM = { timeout: 2000 };
const WRONG_LAST_SEQUENCE = 10071;
const NO_SUCH_MESSAGE = 10037;

const Stored = Schema.Struct({ format: Schema.Int, value: Schema.Unknown });
const Lease = Schema.Struct({ masterId: Schema.String, term: Schema.Int, released: Schema.Boolean });
type Lease = typeof Lease.Type;

/** The right to lead. Each operation outlasts any outage of NATS, and fails once another master has taken over. */
export interface Leadership {
  /** Higher than that of any earlier leader. */
  readonly term: number;
  readonly renew: Effect.Effect<void, ClusterError>;
  load<Saved>(schema: Schema.Schema<Saved>): Effect.Effect<Saved[], ClusterError>;
  save(key: string, value: unknown): Effect.Effect<void, ClusterError>;
  erase(key: string): Effect.Effect<void, ClusterError>;
}

function undefinedOn(code: number): (error: NatsError) => undefined {
  return (error) => {
    if (error.api_error?.err_code !== code) throw error;
    return undefined;
  };
}

class Bucket {
  readonly #messaging: Messaging["Type"];
  readonly #name: string;
  readonly #stream: string;

  constructor(messaging: Messaging["Type"]) {
    this.#messaging = messaging;
    this.#name = `hibana-${messaging.cluster.manager}`;
    this.#stream = `KV_${this.#name}`;
  }

  create(replicas: number): Effect.Effect<unknown, NoAnswer> {
    return this.#messaging.use((nats) => nats.jetstream(JETSTREAM).views.kv(this.#name, { history: 1, replicas }));
  }

  readonly lastSequence = this.#streams(async (streams) => (await streams.info(this.#stream)).state.last_seq);

  readonly recordKeys = this.#streams(async (streams) => {
    const { state } = await streams.info(this.#stream, { subjects_filter: this.#subject(`${RECORD}>`) });
    return Object.keys(state.subjects ?? {}).map((subject) => subject.slice(this.#subject("").length));
  });

  read<Value>(key: string, schema: Schema.Schema<Value>): Effect.Effect<Value | undefined, NoAnswer | ClusterError> {
    const query = { last_by_subj: this.#subject(key) };
    const get = this.#streams((streams) => streams.getMessage(this.#stream, query).catch(undefinedOn(NO_SUCH_MESSAGE)));
    return Effect.flatMap(get, (message) => {
      if (!message?.data.length) return Effect.succeed(undefined);
      return check(Stored, parseJson(message.data)).pipe(
        Either.flatMap(({ format, value }) =>
          format === FORMAT ? check(schema, value) : Either.left(`It has format ${format}, and not ${FORMAT}.`),
        ),
        Either.mapLeft((why) => new ClusterError({ message: `Cannot read "${key}" in bucket ${this.#name}. ${why}` })),
      );
    });
  }

  /** Gives the new last sequence number, or nothing if `lastSequence` was out of date. `undefined` empties the key. */
  write(key: string, value: unknown, lastSequence: number): Effect.Effect<number | undefined, NoAnswer> {
    const bytes = value === undefined ? new Uint8Array() : toJson({ format: FORMAT, value });
    return this.#messaging.use((nats) =>
      nats
        .jetstream(JETSTREAM)
        .publish(this.#subject(key), bytes, { expect: { lastSequence } })
        .then(({ seq }) => seq, undefinedOn(WRONG_LAST_SEQUENCE)),
    );
  }

  purge(key: string, throughSequence: number): Effect.Effect<unknown, NoAnswer> {
    return this.#streams((streams) =>
      streams.purge(this.#stream, { filter: this.#subject(key), seq: throughSequence + 1 }),
    );
  }

  #subject(key: string): string {
    return `$KV.${this.#name}.${key}`;
  }

  #streams<Value>(run: (streams: Streams) => Promise<Value>): Effect.Effect<Value, NoAnswer> {
    const manage = async (nats: NatsConnection): Promise<Value> =>
      run((await nats.jetstreamManager({ ...JETSTREAM, checkAPI: false })).streams);
    return Effect.suspend(() => this.#messaging.use(manage));
  }
}

type Streams = Awaited<ReturnType<NatsConnection["jetstreamManager"]>>["streams"];

function throughOutages<Value>(
  effect: Effect.Effect<Value, NoAnswer | ClusterError>,
): Effect.Effect<Value, ClusterError> {
  const retry = {
    while: (error: NoAnswer | ClusterError) => error._tag === "NoAnswer",
    schedule: Schedule.spaced(POLL_MS),
  };
  return Effect.retry(effect, retry) as Effect.Effect<Value, ClusterError>;
}

/** Polls until the bucket has been still for a whole lease. Only time in which NATS answered counts. */
function campaign(bucket: Bucket, masterId: string): Effect.Effect<[Lease, number], ClusterError, Config> {
  return Effect.gen(function* () {
    const config = yield* Config;
    const watch = Effect.gen(function* () {
      yield* bucket.create(config.get("nats.replicas"));
      for (let seen = -1, stillMs = 0; ; yield* Effect.sleep(POLL_MS)) {
        const last = yield* bucket.lastSequence;
        const held = yield* bucket.read(LEASE, Lease);
        stillMs = last === seen ? stillMs + POLL_MS : 0;
        seen = last;
        if (held && !held.released && stillMs < config.get("master.leaseTimeout")) continue;
        // The clock keeps terms rising even if the bucket itself was lost.
        const lease = {
          masterId,
          term: Math.max((held?.term ?? 0) + 1, yield* Clock.currentTimeMillis),
          released: false,
        };
        const sequence = yield* bucket.write(LEASE, lease, last);
        if (sequence !== undefined) return [lease, sequence] as [Lease, number];
      }
    });
    return yield* throughOutages(watch);
  });
}

/** Stands by until this master leads. Closing the scope hands the lease over at once. */
export function becomeLeader(
  masterId: string,
): Effect.Effect<Leadership, ClusterError, Messaging | Config | Scope.Scope> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    if (!(yield* throughOutages(messaging.use(async (nats) => nats.info?.jetstream)))) {
      return yield* new ClusterError({ message: "Masters keep their state in JetStream. Start nats-server with -js." });
    }
    const bucket = new Bucket(messaging);
    yield* Effect.logInfo(`Master ${masterId} is on standby.`);
    let [lease, sequence] = yield* campaign(bucket, masterId);
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1);

    const write = (key: string, value: unknown): Effect.Effect<number, NoAnswer | ClusterError> =>
      Effect.gen(function* () {
        for (;;) {
          const written = yield* bucket.write(key, value, sequence);
          if (written !== undefined) {
            sequence = written;
            return written;
          }
          // Either another master leads, or an earlier write of ours landed after all.
          const last = yield* bucket.lastSequence;
          const held = yield* bucket.read(LEASE, Lease);
          if (held?.term !== lease.term || held.masterId !== masterId) {
            return yield* new ClusterError({ message: `Master ${masterId} is deposed: another has taken the lease.` });
          }
          sequence = last;
        }
      }).pipe(inTurn);

    yield* Effect.addFinalizer(() => Effect.ignore(write(LEASE, { ...lease, released: true })));
    return {
      term: lease.term,
      renew: Effect.asVoid(throughOutages(write(LEASE, lease))),
      load: (schema) =>
        bucket.recordKeys.pipe(
          Effect.flatMap((keys) => Effect.forEach(keys, (key) => bucket.read(key, schema), { concurrency: 32 })),
          Effect.map((records) => records.filter((record) => record !== undefined)),
          throughOutages,
        ),
      save: (key, value) => Effect.asVoid(throughOutages(write(RECORD + key, value))),
      erase: (key) =>
        Effect.flatMap(throughOutages(write(RECORD + key, undefined)), (at) =>
          Effect.ignore(bucket.purge(RECORD + key, at)),
        ),
    };
  });
}
