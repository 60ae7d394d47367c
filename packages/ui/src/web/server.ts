import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { hostname } from "node:os";
import { Config, ConfigError } from "@hibana/core";
import * as Effect from "effect/Effect";
import { assetAt } from "./assets.ts";
import { type Reply, redirect, type Site, textReply } from "./reply.ts";

const PORTS_TO_TRY = 16;
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i;
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

function isSame(given: string | null | undefined, token: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return typeof given === "string" && timingSafeEqual(digest(given), digest(token));
}

/** Gives the reply that turns a request away, or that trades the token in its address for a cookie. */
function guard({ headers, socket }: IncomingMessage, url: URL, token: string | undefined): Reply | undefined {
  if (token === undefined) {
    // Another site's page can reach loopback under a name of its own, by rebinding DNS.
    const isOwnName = LOOPBACK.test(headers.host?.replace(/:\d+$/, "") ?? "");
    return isOwnName
      ? undefined
      : textReply(403, "This server answers only to localhost. Set ui.token to use another name.");
  }
  const prefix = `hibana-${socket.localPort}=`;
  const cookie = prefix + Buffer.from(token).toString("base64url");
  if (isSame(url.searchParams.get("token"), token)) {
    if (!headers.accept?.includes("text/html")) return undefined;
    url.searchParams.delete("token");
    const { headers: moved, ...reply } = redirect(url.pathname.replace(/^\/+/, "/") + url.search);
    return { ...reply, headers: { ...moved, "set-cookie": `${cookie}; HttpOnly; SameSite=Lax; Path=/` } };
  }
  const hasCookie = headers.cookie?.split("; ").some((given) => isSame(given, cookie));
  if (hasCookie || isSame(headers.authorization, `Bearer ${token}`)) return undefined;
  return textReply(401, "This needs the token: add ?token=… to the address, or send it as a bearer token.");
}

async function answer(site: Site, token: string | undefined, request: IncomingMessage): Promise<Reply> {
  const url = URL.parse(`http://localhost${request.url}`);
  if (!url) return textReply(400, "That is not an address.");
  const refusal = guard(request, url, token);
  if (refusal) return refusal;
  if (request.method !== "GET" && request.method !== "HEAD") return textReply(405, "These pages are read-only.");
  try {
    return (await assetAt(url.pathname)) ?? (await site(url));
  } catch (error) {
    const { cause, message } = error as Error;
    return textReply(error instanceof URIError ? 400 : 500, cause instanceof Error ? cause.message : message);
  }
}

function send(response: ServerResponse, { status, type, body, headers }: Reply): void {
  response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8`, ...headers }).end(body);
}

async function listen(server: Server, host: string, first: number): Promise<void> {
  for (let port = first; ; port++) {
    try {
      await once(server.listen(port, host), "listening");
      return;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE" || port === first + PORTS_TO_TRY - 1) throw error;
    }
  }
}

/** Serves a site until the scope closes, without keeping the process alive. Gives its address, with any token. */
export const serve = Effect.fnUntraced(function* (site: Site, portKey: `${"ui" | "history.ui" | "master.ui"}.port`) {
  const settings = yield* Config;
  const [host, port] = [settings.get("ui.host"), settings.get(portKey)];
  const token = settings.get("ui.token") || (LOOPBACK.test(host) ? undefined : randomBytes(18).toString("base64url"));
  const server = createServer(async (request, response) => send(response, await answer(site, token, request)));
  server.on("connection", (socket: Socket) => socket.unref());
  const started = Effect.tryPromise({
    try: () => listen(server, host, port),
    catch: (cause) => {
      const message = `Pages cannot be served on ${host}, port ${port} (ui.host, ${portKey}): ${(cause as Error).message}`;
      return new ConfigError({ message, cause });
    },
  });
  yield* Effect.acquireRelease(started, () => Effect.sync(() => server.close().closeAllConnections()));
  const name = ["0.0.0.0", "::", ""].includes(host) ? hostname() : host.includes(":") ? `[${host}]` : host;
  const origin = `http://${name}:${(server.unref().address() as AddressInfo).port}`;
  return token === undefined ? origin : `${origin}/?token=${encodeURIComponent(token)}`;
});
