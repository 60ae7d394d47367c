import { SerialQueue, Transport, TransportError } from "@hibana/core";
import * as Cause from "effect/Cause";
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import { type Handler, register } from "./handlers.ts";

interface Mailbox {
  readonly handlers: Map<string, Handler>;
  readonly sent: SerialQueue;
}

function handlerFailed(cause: Cause.Cause<Error>): Effect.Effect<never, TransportError> {
  const error = Cause.squash(cause);
  const message = error instanceof Error ? error.message : String(error);
  return new TransportError({ message, cause: error, unreachable: false });
}

/** Delivers to addresses in this process, without copying. Each sent message is handled before the next begins. */
export const makeInProcessTransport: Effect.Effect<Context.Tag.Service<Transport>> = Effect.gen(function* () {
  const fork = Runtime.runFork(yield* Effect.interruptible(Effect.runtime<never>()));
  const mailboxes = new Map<string, Mailbox>();
  return {
    serve: (address, endpoint, handler) =>
      Effect.suspend(() => {
        const mailbox = mailboxes.get(address) ?? { handlers: new Map(), sent: new SerialQueue() };
        mailboxes.set(address, mailbox);
        const tidy = Effect.sync(() => mailbox.handlers.size === 0 && mailboxes.delete(address));
        return Effect.zipRight(
          Effect.addFinalizer(() => tidy),
          register(mailbox.handlers, endpoint, handler),
        );
      }),
    call: (address, endpoint, request) =>
      Effect.suspend(() => {
        const mailbox = mailboxes.get(address);
        mailbox?.sent.run();
        const handler = mailbox?.handlers.get(endpoint.name);
        if (!handler) {
          return new TransportError({ message: `Nothing serves "${endpoint.name}" at ${address}.`, unreachable: true });
        }
        const reply = Effect.suspend(() => handler(request) as Effect.Effect<never, Error>);
        return Effect.catchAllCause(reply, handlerFailed);
      }),
    send: (address, endpoint, request) =>
      Effect.sync(() => {
        const mailbox = mailboxes.get(address);
        if (!mailbox) return;
        const handle = Effect.suspend(() => mailbox.handlers.get(endpoint.name)?.(request) ?? Effect.void);
        const complain = (cause: unknown) => Effect.logError(`${address} failed on "${endpoint.name}":`, cause);
        mailbox.sent.add(() => fork(Effect.catchAllCause(handle, complain)));
        queueMicrotask(mailbox.sent.run);
      }),
  };
});

export const inProcessTransportLayer: Layer.Layer<Transport> = Layer.effect(Transport, makeInProcessTransport);
