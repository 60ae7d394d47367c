import { ClusterError } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { NatsConnection, NatsError, StreamAPI, StreamConfig } from "nats";
import { messageOf } from "../attempt.ts";
import { forbidden, NoAnswer } from "./connect.ts";
import type { Messaging } from "./messaging.ts";

export const JETSTREAM = { timeout: 2000 };
export const NO_SUCH_STREAM = 10059;

const NOT_ENABLED = "Start nats-server with -js, and allow JetStream for this account.";
const REPLICAS = 'Lower "nats.replicas", or run NATS as a cluster of that many servers.';
const LIMITS = "Raise the JetStream limits of this account.";

/** Advice for the refusals that waiting cannot cure, by `err_code`. A full store or a missing peer may pass. */
const FINAL: Readonly<Record<number, string>> = {
  10003: "", // A bad request
  10025: "", // A field that the server does not know
  10027: LIMITS, // Too many streams
  10039: NOT_ENABLED,
  10052: "", // A bad configuration, such as more than five replicas
  10054: LIMITS, // Over the stream's size for a message
  10065: "Another stream takes its subjects.",
  10074: REPLICAS,
  10076: NOT_ENABLED,
  10113: 'Turn off "max_bytes_required" for this account.',
  10120: LIMITS, // None for this number of replicas
};

export function undefinedOn(code: number): (error: NatsError) => undefined {
  return (error) => {
    if (error.api_error?.err_code !== code) throw error;
    return undefined;
  };
}

/** `action` completes "Cannot …". Only a failure that may pass is `NoAnswer`. */
export function askJetStream<Value>(
  messaging: Messaging["Type"],
  action: string,
  run: (nats: NatsConnection, streams: StreamAPI) => Promise<Value>,
): Effect.Effect<Value, NoAnswer | ClusterError> {
  const explain = (cause: unknown): NoAnswer | ClusterError => {
    const refusal = (cause as NatsError | undefined)?.api_error;
    const problem = refusal ? `refuses: ${refusal.description}` : `does not answer (${messageOf(cause)})`;
    const message = `Cannot ${action}. JetStream ${problem}.`;
    const advice = FINAL[refusal?.err_code ?? 0];
    if (advice !== undefined) return new ClusterError({ message: `${message} ${advice}`.trim(), cause });
    return forbidden(cause) ?? new NoAnswer({ message });
  };
  return Effect.tryPromise({
    async try() {
      const nats = messaging.connection();
      return run(nats, (await nats.jetstreamManager({ ...JETSTREAM, checkAPI: false })).streams);
    },
    catch: explain,
  });
}

export type StreamShape = Partial<StreamConfig> & { readonly name: string };

/** Makes the stream if it is missing, and gives it `replicas` if that is set. Gives how many it has. */
export async function ensureStream(
  streams: StreamAPI,
  shape: StreamShape,
  replicas: number | undefined,
): Promise<number> {
  const found = await streams.info(shape.name).catch(undefinedOn(NO_SUCH_STREAM));
  const common = { discard: "new", allow_direct: true, allow_rollup_hdrs: true } as Partial<StreamConfig>;
  const { config } = found ?? (await streams.add({ ...common, ...shape, num_replicas: replicas ?? 1 }));
  if (replicas === undefined || replicas === config.num_replicas) return config.num_replicas;
  await streams.update(shape.name, { num_replicas: replicas });
  return replicas;
}
