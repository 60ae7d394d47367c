import { FetchShuffle, type Settings, type Transport, TransportError } from "@hibana/core";
import { decodeValue, encodeValue } from "@hibana/records";
import { endpoint } from "@hibana/task";
import { isNonEmptyReadonlyArray } from "effect/Array";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Runtime from "effect/Runtime";
import * as Schema from "effect/Schema";
import type { Tls } from "../access.ts";
import { messageOf } from "../attempt.ts";
import { attachChunks, detachChunks } from "./attachments.ts";
import type { FramedSocket } from "./frames.ts";
import { isWellFormed, isWellFormedReply, malformedReply } from "./requests.ts";
import { dial, MAX_FRAME_BYTES, type Pass, type Place } from "./sockets.ts";

const addressed = { to: Schema.String, name: Schema.String, request: Schema.Unknown };
const Message = Schema.Union(
  Schema.TaggedStruct("Send", addressed),
  Schema.TaggedStruct("Call", { id: Schema.Number, ...addressed }),
  Schema.TaggedStruct("Reply", { id: Schema.Number, value: Schema.Unknown }),
  Schema.TaggedStruct("Chunks", {
    id: Schema.Number,
    value: Schema.Unknown,
    attached: Schema.NonEmptyArray(Schema.Int),
  }),
  Schema.TaggedStruct("Failure", { id: Schema.Number, message: Schema.String, unreachable: Schema.Boolean }),
  Schema.TaggedStruct("Ping", {}),
);
type Message = typeof Message.Type;
const isMessage = Schema.is(Message);

export interface Liveness {
  readonly heartbeatMs: number;
  /** How long the other side may be silent. */
  readonly timeoutMs: number;
}

/** This process's end of a connection. */
export interface LocalSide {
  /** Takes what arrives. */
  readonly local: Transport["Type"];
  /** Runs the handlers, with the application's logger and clock. */
  readonly runtime: Runtime.Runtime<never>;
  readonly liveness: Liveness;
}

type Answer = Either.Either<unknown, TransportError>;

/**
 * Carries transport messages both ways between two processes, in order. It never reconnects: when it closes, the peer
 * is lost. It keeps the process alive only while a call waits.
 */
export class Connection {
  /** Gives the reason. */
  readonly closed: Promise<string>;
  readonly #peer: FramedSocket;
  readonly #side: LocalSide;
  readonly #waiting = new Map<number, (answer: Answer) => void>();
  #nextCall = 0;
  #lost: TransportError | undefined;

  constructor(peer: FramedSocket, side: LocalSide) {
    this.#peer = peer;
    this.#side = side;
    peer.socket.unref();
    const heart = this.#watch(side.liveness);
    this.closed = peer.closed.then((reason) => {
      clearInterval(heart);
      this.#lost = new TransportError({ message: `The peer was lost: ${reason}.`, unreachable: true });
      for (const id of this.#waiting.keys()) this.#settle(id, Either.left(this.#lost));
      return reason;
    });
    peer.listen((frame) => this.#receive(frame));
  }

  send(to: string, name: string, request: unknown): void {
    // Order cannot be kept once a message is dropped.
    const problem = this.#write({ _tag: "Send", to, name, request });
    if (problem) this.close(problem);
  }

  call(to: string, name: string, request: unknown): Promise<Answer> {
    if (this.#lost) return Promise.resolve(Either.left(this.#lost));
    return new Promise((resolve) => {
      const id = this.#nextCall++;
      if (this.#waiting.size === 0) this.#peer.socket.ref();
      const isSound = (reply: unknown): boolean => isWellFormedReply(name, reply);
      this.#waiting.set(id, (answer) => resolve(Either.filterOrLeft(answer, isSound, () => malformedReply(name))));
      const problem = this.#write({ _tag: "Call", id, to, name, request });
      if (problem) this.#settle(id, Either.left(new TransportError({ message: problem, unreachable: false })));
    });
  }

  close(reason: string): void {
    this.#peer.close(reason);
  }

  /** Counts beats rather than reading a clock, so that a pause of this process is not held against the peer. */
  #watch({ heartbeatMs, timeoutMs }: Liveness): ReturnType<typeof setInterval> {
    let arrivals = -1;
    let silentMs = 0;
    return setInterval(() => {
      silentMs = this.#peer.arrivals === arrivals ? silentMs + heartbeatMs : 0;
      arrivals = this.#peer.arrivals;
      if (silentMs >= timeoutMs) this.close(`it was silent for ${timeoutMs / 1000} s`);
      else this.#write({ _tag: "Ping" });
    }, heartbeatMs).unref();
  }

  /** Gives the problem, if the message cannot be sent. */
  #write(message: Message): string | undefined {
    try {
      const frame = encodeValue(message, "message");
      if (frame.length > MAX_FRAME_BYTES) return `a message of ${frame.length} bytes is over the limit of 2 GiB`;
      this.#peer.write(frame);
      return undefined;
    } catch (error) {
      return `a message could not be encoded (${messageOf(error)})`;
    }
  }

  #settle(id: number, answer: Answer): void {
    this.#waiting.get(id)?.(answer);
    this.#waiting.delete(id);
    if (this.#waiting.size === 0) this.#peer.socket.unref();
  }

  #receive(frame: Uint8Array): void {
    const message = Either.getOrUndefined(Either.try(() => decodeValue(frame)));
    if (!isMessage(message) || ("name" in message && !isWellFormed(message.name, message.request))) {
      this.close("it sent a malformed message");
    } else if (message._tag === "Send") {
      Runtime.runSync(this.#side.runtime, this.#side.local.send(message.to, endpoint(message.name), message.request));
    } else if (message._tag === "Call") {
      Runtime.runFork(this.#side.runtime, this.#answer(message));
    } else if (message._tag === "Reply") {
      this.#settle(message.id, Either.right(message.value));
    } else if (message._tag === "Chunks") {
      this.#receiveChunks(message);
    } else if (message._tag === "Failure") {
      const { id, unreachable } = message;
      this.#settle(id, Either.left(new TransportError({ message: message.message, unreachable })));
    }
  }

  #receiveChunks({ id, value, attached }: Extract<Message, { _tag: "Chunks" }>): void {
    const frames: Uint8Array[] = [];
    this.#peer.listen((frame) => {
      if (frames.push(frame) < attached.length) return;
      this.#settle(id, Either.right(attachChunks({ value, attached, frames })));
      this.#peer.listen((next) => this.#receive(next));
    });
  }

  /** Gives the problem, if the reply cannot be sent. */
  #reply(id: number, name: string, reply: unknown): string | undefined {
    const detached = name === FetchShuffle.name && Array.isArray(reply) ? detachChunks(reply) : undefined;
    if (!detached || !isNonEmptyReadonlyArray(detached.attached))
      return this.#write({ _tag: "Reply", id, value: reply });
    const problem = this.#write({ _tag: "Chunks", id, value: detached.value, attached: detached.attached });
    if (!problem) for (const frame of detached.frames) this.#peer.write(frame);
    return problem;
  }

  #answer({ id, to, name, request }: Extract<Message, { _tag: "Call" }>): Effect.Effect<unknown> {
    return Effect.match(this.#side.local.call(to, endpoint<unknown, unknown>(name), request), {
      onFailure: ({ message, unreachable }) => this.#write({ _tag: "Failure", id, message, unreachable }),
      onSuccess: (value) => {
        const problem = this.#reply(id, name, value);
        if (problem) this.#write({ _tag: "Failure", id, message: problem, unreachable: false });
      },
    });
  }
}

/** What one process of an application needs to connect to another. */
export interface LinkOptions extends LocalSide {
  readonly pass: Pass;
  readonly tls: Tls | undefined;
}

export async function connectTo(place: Place, link: LinkOptions, timeoutMs: number): Promise<Connection> {
  return new Connection(await dial(place, link.pass, link.tls, timeoutMs), link);
}

export function livenessOf(config: Settings): Liveness {
  return { heartbeatMs: config.get("executor.heartbeatInterval"), timeoutMs: config.get("network.timeout") };
}
