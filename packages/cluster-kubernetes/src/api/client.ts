import "../settings.ts";
import * as http from "node:http";
import * as https from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { messageOf } from "@hibana/cluster";
import { ClusterError, Config, type ConfigError, sleepInBackground } from "@hibana/core";
import type { KubeConfig, V1Job, V1Lease, V1Pod, V1Secret, V1Status } from "@kubernetes/client-node";
import * as Clock from "effect/Clock";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { loadKubeconfig } from "./kubeconfig.ts";

// The library supplies credentials, TLS and proxies for each request, which then goes through node:https. Its own
// requests lose their TLS settings on Bun, and its watches would keep a finished script from exiting.

const REQUEST_TIMEOUT_MS = 30_000;
const WATCH_SECONDS = 60;
/** As many as kubectl makes. */
const MAX_RETRIES = 10;

interface Resources {
  readonly pods: V1Pod;
  readonly secrets: V1Secret;
  readonly leases: V1Lease;
  readonly jobs: V1Job;
}
type Kind = keyof Resources;

const GROUPS: Readonly<Record<Kind, string>> = {
  pods: "/api/v1",
  secrets: "/api/v1",
  leases: "/apis/coordination.k8s.io/v1",
  jobs: "/apis/batch/v1",
};

/** `status` is the HTTP one, or 0 when no answer came. */
export class ApiError extends Data.TaggedError("ApiError")<{
  readonly status: number;
  readonly message: string;
  /** Seconds or a date, if the server asks to be tried again. */
  readonly retryAfter?: string | undefined;
}> {}

/** Whether asking again is of no use. A quota may have room later, and a new namespace lacks its account briefly. */
export function isFinal({ status, message }: ApiError): boolean {
  const mayClear = /exceeded quota|status unknown for quota|serviceaccount "default" not found/.test(message);
  return [400, 403, 404, 413, 422].includes(status) && !mayClear;
}

/** `action` completes "Cannot …". */
export function cannot(
  action: string,
): <Value, Needs>(effect: Effect.Effect<Value, ApiError, Needs>) => Effect.Effect<Value, ClusterError, Needs> {
  return Effect.mapError(({ message }) => new ClusterError({ message: `Cannot ${action}: ${message}` }));
}

/** An object as the server holds it. Its times stay text, whatever the library's types say. */
export type Stored<Resource> = Resource & { readonly metadata: { name: string; uid: string; resourceVersion: string } };

export interface Listing<Resource> {
  readonly metadata: { readonly resourceVersion: string };
  readonly items: readonly Stored<Resource>[];
}

export interface PodEvent {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: Stored<V1Pod>;
}

interface Request {
  readonly method: "GET" | "POST" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly body?: object;
  readonly timeoutMs?: number;
  readonly isBackground?: boolean;
}

function refusal(status: number, message: string, retryAfter?: string): ApiError {
  const hint = /cannot \w+ resource/.test(message)
    ? ". deploy/rbac.yaml has the role that Hibana needs."
    : status === 401
      ? ". The API server did not accept the kubeconfig's credentials."
      : "";
  return new ApiError({ status, message: message + hint, retryAfter });
}

/** A second, where the server names no time. */
function waitOf(retryAfter: string, now: number): number {
  const milliseconds = /^\d+$/.test(retryAfter) ? 1000 * Number(retryAfter) : Date.parse(retryAfter) - now;
  return Number.isNaN(milliseconds) ? 1000 : Math.max(0, milliseconds);
}

/** One namespace of one API server. */
export class Api {
  readonly server: string;
  readonly namespace: string;
  readonly #kube: KubeConfig;

  constructor(kube: KubeConfig, namespace: string | undefined) {
    this.#kube = kube;
    this.server = kube.getCurrentCluster()?.server.replace(/\/$/, "") ?? "";
    this.namespace = namespace || kube.getContextObject(kube.getCurrentContext())?.namespace || "default";
  }

  /** This machine's address on the route to the server. */
  localAddress(): Effect.Effect<string, ApiError> {
    return this.#send({ method: "GET", path: "/version" }, async (response) => {
      const address = response.socket.localAddress ?? "127.0.0.1";
      await text(response);
      return address;
    });
  }

  create<K extends Kind>(
    kind: K,
    body: Resources[K],
    query: Request["query"] = {},
  ): Effect.Effect<Stored<Resources[K]>, ApiError> {
    return this.#json({ method: "POST", path: this.#path(kind), query: { fieldValidation: "Strict", ...query }, body });
  }

  get<K extends Kind>(kind: K, name: string): Effect.Effect<Stored<Resources[K]>, ApiError> {
    return this.#json({ method: "GET", path: this.#path(kind, name) });
  }

  list<K extends Kind>(kind: K, labelSelector: string): Effect.Effect<Listing<Resources[K]>, ApiError> {
    return this.#json({ method: "GET", path: this.#path(kind), query: { labelSelector } });
  }

  patch(kind: Kind, name: string, body: object): Effect.Effect<void, ApiError> {
    return this.#json({ method: "PATCH", path: this.#path(kind, name), body });
  }

  /** Kubernetes then removes what the object owns. That it has gone already is no failure. */
  remove(kind: Kind, name: string, options: object = {}): Effect.Effect<void, ApiError> {
    const body = { propagationPolicy: "Background", ...options };
    return this.#json<void>({ method: "DELETE", path: this.#path(kind, name), body }).pipe(
      Effect.catchIf(
        ({ status }) => status === 404,
        () => Effect.void,
      ),
    );
  }

  printLog(pod: string, container: string): Effect.Effect<void, ApiError> {
    const path = `${this.#path("pods", pod)}/log`;
    return this.#send({ method: "GET", path, query: { container } }, (response) =>
      pipeline(response, process.stdout, { end: false }),
    );
  }

  /** Ends when the server closes the watch. Fails with status 410 once `resourceVersion` is too old. */
  watchPods(
    labelSelector: string,
    resourceVersion: string,
    onEvent: (event: PodEvent) => void,
  ): Effect.Effect<void, ApiError> {
    const timeoutSeconds = String(WATCH_SECONDS);
    const query = { labelSelector, resourceVersion, timeoutSeconds, watch: "true", allowWatchBookmarks: "true" };
    const timeoutMs = WATCH_SECONDS * 1000 + REQUEST_TIMEOUT_MS;
    return this.#send(
      { method: "GET", path: this.#path("pods"), query, timeoutMs, isBackground: true },
      async (response) => {
        const lines = createInterface(response);
        response.on("close", () => lines.close());
        for await (const line of lines) {
          const event: PodEvent | { type: "ERROR"; object: V1Status } = JSON.parse(line);
          if (event.type === "ERROR") throw refusal(event.object.code ?? 500, event.object.message ?? "");
          onEvent(event);
        }
      },
    );
  }

  #path(kind: Kind, ...name: string[]): string {
    return [GROUPS[kind], ...["namespaces", this.namespace, kind, ...name].map(encodeURIComponent)].join("/");
  }

  #json<Value>(request: Request): Effect.Effect<Value, ApiError> {
    return this.#send(request, async (response) => JSON.parse(await text(response)));
  }

  /** Waits out a server that is overloaded or starting, for as long as it says. */
  #send<Value>(
    request: Request,
    read: (response: http.IncomingMessage) => Promise<Value>,
    retriesLeft = MAX_RETRIES,
  ): Effect.Effect<Value, ApiError> {
    const sleep = request.isBackground ? sleepInBackground : Effect.sleep;
    return Effect.catchIf(
      this.#sendOnce(request, read),
      ({ retryAfter }) => retryAfter !== undefined && retriesLeft > 0,
      ({ retryAfter = "" }) =>
        Effect.flatMap(Clock.currentTimeMillis, (now) => sleep(waitOf(retryAfter, now))).pipe(
          Effect.andThen(() => this.#send(request, read, retriesLeft - 1)),
        ),
    );
  }

  #sendOnce<Value>(
    request: Request,
    read: (response: http.IncomingMessage) => Promise<Value>,
  ): Effect.Effect<Value, ApiError> {
    return Effect.tryPromise({
      try: async (signal) => {
        const response = await this.#open(request, signal);
        const status = response.statusCode ?? 0;
        if (status < 300) return await read(response).finally(() => response.destroy());
        const body = await text(response);
        const isStatus = response.headers["content-type"]?.startsWith("application/json");
        const message = (isStatus && JSON.parse(body || "{}").message) || `${this.server} gave status ${status}`;
        const asked = response.headers["retry-after"];
        throw refusal(status, message, status === 429 ? (asked ?? "") : status >= 500 ? asked : undefined);
      },
      catch: (cause) =>
        cause instanceof ApiError
          ? cause
          : new ApiError({
              status: 0,
              message: `no answer from the API server at ${this.server} (${messageOf(cause)})`,
            }),
    });
  }

  async #open(request: Request, signal: AbortSignal): Promise<http.IncomingMessage> {
    const { method, path, query, body, timeoutMs = REQUEST_TIMEOUT_MS, isBackground } = request;
    const headers = { "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json" };
    const options: https.RequestOptions = { method, headers, signal };
    await this.#kube.applyToHTTPSOptions(options);
    const url = `${this.server}${path}?${new URLSearchParams(query)}`;
    const payload = body ? JSON.stringify(body) : "";
    return new Promise((resolve, reject) => {
      const sent = (url.startsWith("https:") ? https : http).request(url, options, resolve).on("error", reject);
      if (isBackground) sent.on("socket", (socket) => socket.unref());
      sent.setTimeout(timeoutMs, () => sent.destroy(new Error("it timed out")));
      sent.setHeader("content-length", Buffer.byteLength(payload)).end(payload);
    });
  }
}

export function connect(master: string): Effect.Effect<Api, ConfigError, Config> {
  return Effect.zipWith(
    loadKubeconfig(master),
    Config,
    (kube, config) => new Api(kube, config.get("kubernetes.namespace")),
  );
}
