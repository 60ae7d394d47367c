import type { Endpoint } from "@hibana/task";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { TransportError } from "../errors.ts";

/** The driver's address. An executor's address is its id. */
export const DRIVER = "driver";

/** Messages between the driver and executors, and among executors. */
export class Transport extends Context.Tag("hibana/Transport")<
  Transport,
  {
    /** Answers at an address of this process until the scope closes. */
    serve<Request, Reply>(
      address: string,
      endpoint: Endpoint<Request, Reply>,
      handler: (request: Request) => Effect.Effect<Reply, Error>,
    ): Effect.Effect<void, never, Scope.Scope>;
    call<Request, Reply>(
      address: string,
      endpoint: Endpoint<Request, Reply>,
      request: Request,
    ): Effect.Effect<Reply, TransportError>;
    /** Returns at once. Messages to one address arrive once and in order, unless that peer is lost. */
    send<Request>(address: string, endpoint: Endpoint<Request>, request: Request): Effect.Effect<void>;
  }
>() {}
