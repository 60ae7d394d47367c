import { type Transport, TransportError } from "@hibana/core";
import { orElse } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import { messageOf } from "../attempt.ts";
import type { Connection } from "./connection.ts";
import { malformedReply } from "./requests.ts";

function passes<Value>(check: ((value: Value) => boolean) | undefined, value: Value): boolean {
  return orElse(() => check?.(value) ?? true, false);
}

/**
 * A transport that keeps `self` in this process and sends the rest over connections. Messages stay in order as long
 * as `route` gives the same promise for an address.
 */
export function networkTransport(
  self: string,
  local: Transport["Type"],
  route: (address: string) => Promise<Connection>,
): Transport["Type"] {
  return {
    serve: (address, endpoint, handler) =>
      local.serve(address, endpoint, (request) =>
        passes(endpoint.accepts, request)
          ? handler(request)
          : Effect.fail(new Error(`A malformed request for "${endpoint.name}" was refused.`)),
      ),
    call: (address, endpoint, request) =>
      address === self
        ? local.call(address, endpoint, request)
        : Effect.tryPromise({
            try: () => route(address).then((connection) => connection.call(address, endpoint.name, request)),
            catch: (cause) =>
              new TransportError({
                message: `Cannot reach executor ${address}: ${messageOf(cause)}`,
                unreachable: true,
              }),
          }).pipe(
            Effect.flatMap((answer) => Effect.map(answer, (reply) => reply as never)),
            Effect.filterOrFail(
              (reply) => passes(endpoint.acceptsReply, reply),
              () => malformedReply(endpoint.name),
            ),
          ),
    send: (address, endpoint, request) =>
      address === self
        ? local.send(address, endpoint, request)
        : Effect.sync(() => {
            route(address).then(
              (connection) => connection.send(address, endpoint.name, request),
              () => {},
            );
          }),
  };
}
