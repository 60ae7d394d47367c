import type { Endpoint } from "@hibana/task";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";

export interface Handler<Caller = void> extends Pick<Endpoint<unknown, unknown>, "movable"> {
  (request: unknown, caller: Caller): Effect.Effect<unknown, Error>;
}

/** Keeps a handler in a table until the scope closes. */
export function register<Request, Reply, Caller>(
  table: Map<string, Handler<Caller>>,
  endpoint: Endpoint<Request, Reply>,
  handler: (request: Request, caller: Caller) => Effect.Effect<Reply, Error>,
): Effect.Effect<void, never, Scope.Scope> {
  return Effect.acquireRelease(
    Effect.sync(() => {
      if (table.has(endpoint.name)) throw new Error(`"${endpoint.name}" is already served.`);
      const handle = (request: unknown, caller: Caller) => handler(request as Request, caller);
      table.set(endpoint.name, Object.assign(handle, { movable: endpoint.movable }));
    }),
    () => Effect.sync(() => table.delete(endpoint.name)),
  );
}
