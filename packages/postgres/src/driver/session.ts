import { DatabaseError, type HibanaError, UsageError } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Connection, describeFailure, type Server, stateOf } from "../connection.ts";

/** Runs work on the driver that talks to a server. An interruption leaves it to fail when its connection closes. */
export function ask<Value>(server: Server, work: () => Promise<Value>): Effect.Effect<Value, HibanaError> {
  return Effect.tryPromise({
    try: work,
    catch: (error) => new DatabaseError({ message: describeFailure(server, error), code: stateOf(error) }),
  });
}

/** A connection that is closed with the scope. */
export function connect(server: Server): Effect.Effect<Connection, HibanaError, Scope.Scope> {
  return Effect.acquireRelease(
    ask(server, async () => new Connection(server)),
    (connection) => Effect.promise(() => connection.close()),
  ).pipe(Effect.tap((connection) => ask(server, () => connection.open())));
}

/** Whether a part of the password could be taken for the host or the database, and so be shown. */
function isUrl(url: unknown): url is string {
  return typeof url === "string" && /^postgres(ql)?:\/\/[^/?#]*(\/[^@?#]*)?(\?([^@#=&]*=[^#&]*(&|$))*)?$/.test(url);
}

const BAD_URL =
  "expected a URL such as postgres://user:password@host:5432/database, with any / ? # or @ in the password percent-encoded.";

/** The driver's `PGHOST` and its kin count for executors too. */
export function locate(
  url: unknown,
  limits: Omit<Server, "url" | "label">,
  call: string,
): Effect.Effect<Server, HibanaError> {
  const refuse = (reason: string): UsageError => new UsageError({ message: `${call}: ${reason}` });
  if (!isUrl(url)) return refuse(BAD_URL);
  const adding = (values: Record<string, string>): string =>
    `${url.replace(/^[^?]*$/, "$&?").replace(/[^?&]$/, "$&&")}${new URLSearchParams(values)}`;
  // The driver's own reading of `sslmode` is not libpq's, which URLs are written for.
  const libpq = { uselibpqcompat: "true" };
  return Effect.try({
    try() {
      const { client } = new Connection({ ...limits, url: adding(libpq), label: "" });
      const { host, port, user = "", database = "", password } = client;
      const resolved = adding({ ...libpq, host, port: String(port), user, password: password ?? "" });
      return { ...limits, url: resolved, label: `${host}:${port}/${database}` };
    },
    catch: (error) => refuse(error instanceof TypeError || error instanceof URIError ? BAD_URL : String(error)),
  });
}
