import { ClusterError, Config } from "@hibana/core";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { NoAnswer } from "../nats/connect.ts";
import { Messaging } from "../nats/messaging.ts";
import { Bucket, type Entry } from "./bucket.ts";

// The lease and the leader's records share one key-value bucket. Every write names the bucket's last sequence number, so
// the write that takes the lease also makes every later write by the old leader fail.

const LEASE = "lease";
const RECORD = "record.";
/** Then come a record's key, the sequence number before it was written, and the piece's index. */
const PIECE = "piece.";
const POLL_MS = 200;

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

/** Tries until it works or is refused for good, and logs each new reason for the wait. */
function throughOutages<Value>(
  effect: Effect.Effect<Value, NoAnswer | ClusterError>,
): Effect.Effect<Value, ClusterError> {
  return Effect.gen(function* () {
    for (const said = new Set<string>(); ; yield* Effect.sleep(POLL_MS)) {
      const outcome = yield* Effect.either(effect);
      if (outcome._tag === "Right") return outcome.right;
      const error = outcome.left;
      if (error._tag !== "NoAnswer") return yield* error;
      if (!said.has(error.message)) yield* Effect.logInfo(`${error.message} The master keeps trying.`);
      said.add(error.message);
    }
  });
}

/** Polls until the bucket has been still for a whole lease. Only time in which NATS answered counts. */
function campaign(bucket: Bucket, masterId: string): Effect.Effect<[Lease, number], ClusterError, Config> {
  return Effect.gen(function* () {
    const config = yield* Config;
    const replicas = "nats.replicas" in config.written ? config.get("nats.replicas") : undefined;
    const watch = Effect.gen(function* () {
      yield* bucket.create(replicas);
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
        const sequence = yield* bucket.write(bucket.entriesOf(LEASE, lease, "")[0], last);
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
    const { info } = messaging.connection();
    if (info && !info.jetstream)
      return yield* new ClusterError({ message: "Masters keep their state in JetStream. Start nats-server with -js." });
    const replicas = (yield* Config).get("nats.replicas");
    // Some servers would agree to raise the number for a bucket that they have, and keep one copy.
    if (info && !info.cluster && replicas > 1) {
      const message = `"nats.replicas" is ${replicas}, but NATS is a single server. Lower it, or run NATS as a cluster.`;
      return yield* new ClusterError({ message });
    }
    const bucket = new Bucket(messaging);
    yield* Effect.logInfo(`Master ${masterId} is on standby.`);
    let [lease, sequence] = yield* campaign(bucket, masterId);
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1);
    const deposed = (why: string): ClusterError =>
      new ClusterError({ message: `Master ${masterId} is deposed: ${why}.` });
    const failIfGone = Effect.flatMap(
      Effect.orElseSucceed(bucket.isGone, () => false),
      (isGone) => (isGone ? deposed("JetStream has lost its bucket") : Effect.void),
    );

    const write = (entry: Entry): Effect.Effect<number, NoAnswer | ClusterError> =>
      Effect.gen(function* () {
        for (;;) {
          const written = yield* bucket.write(entry, sequence);
          if (written !== undefined) {
            sequence = written;
            return written;
          }
          // Either another master leads, or an earlier write of ours landed after all.
          const last = yield* bucket.lastSequence;
          const held = yield* bucket.read(LEASE, Lease);
          if (held?.term !== lease.term || held.masterId !== masterId)
            return yield* deposed("another has taken the lease");
          sequence = last;
        }
      }).pipe(inTurn);
    const surelyWrite = (entry: Entry): Effect.Effect<number, ClusterError> =>
      throughOutages(Effect.tapErrorTag(write(entry), "NoAnswer", () => failIfGone));

    const pieces = yield* throughOutages(bucket.keysUnder(PIECE));
    const inPieces = new Set(pieces.map((key) => key.replace(/\.\d+\.\d+$/, "")));
    const save = (key: string, value: unknown): Effect.Effect<void, ClusterError> =>
      Effect.gen(function* () {
        const before = sequence;
        const entries = bucket.entriesOf(RECORD + key, value, `${PIECE}${key}.${before}.`);
        yield* Effect.forEach(entries, surelyWrite, { discard: true });
        if (inPieces.delete(key)) yield* Effect.ignore(bucket.purge(`${PIECE}${key}.*.*`, before));
        if (entries.length > 1) inPieces.add(key);
      });
    const leaseEntry = (released: boolean): Entry => bucket.entriesOf(LEASE, { ...lease, released }, "")[0];

    yield* Effect.addFinalizer(() => Effect.ignore(write(leaseEntry(true))));
    return {
      term: lease.term,
      renew: Effect.asVoid(surelyWrite(leaseEntry(false))),
      load: (schema) =>
        bucket.keysUnder(RECORD).pipe(
          Effect.flatMap((keys) =>
            Effect.forEach(keys, (key) => bucket.read(RECORD + key, schema), { concurrency: 32 }),
          ),
          Effect.map((records) => records.filter((record) => record !== undefined)),
          throughOutages,
        ),
      save,
      erase: (key) => Effect.andThen(save(key, undefined), () => Effect.ignore(bucket.purge(RECORD + key, sequence))),
    };
  });
}
