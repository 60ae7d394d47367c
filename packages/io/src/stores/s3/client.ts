import { setTimeout as sleep } from "node:timers/promises";
import { PermanentError } from "@hibana/task";
import type { XmlElement } from "@rgrove/parse-xml";
import { AwsV4Signer } from "aws4fetch";
import { messageOf } from "../../settle.ts";
import { identityOf } from "./identity.ts";
import { rootOf, textOf } from "./xml.ts";

export interface S3Options {
  readonly endpoint: string | undefined;
  readonly region: string;
  /** If not, a profile's region is preferred. */
  readonly isRegionSet?: boolean | undefined;
  readonly accessKeyId?: string | undefined;
  readonly secretAccessKey?: string | undefined;
  readonly sessionToken?: string | undefined;
  /** In place of keys: the application whose driver finds them. */
  readonly identityId?: string | undefined;
  readonly virtualHosts: boolean;
  readonly maxAttempts: number;
  readonly timeoutMs: number;
  readonly partBytes?: number | undefined;
  /** How long a commit goes on trying while the store throttles it. */
  readonly commitTimeoutMs?: number | undefined;
}

export interface S3Request {
  readonly method: "GET" | "HEAD" | "PUT" | "POST" | "DELETE";
  /** `s3://bucket` or `s3://bucket/key`. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Uint8Array;
  /** Statuses that the caller handles. */
  readonly allow?: readonly number[];
  /** The root element of a successful reply, whose status may be sent before the work is done. */
  readonly root?: string;
  /** Says what is wrong with a successful reply, if anything is. The request is then tried again. */
  readonly flaw?: (reply: S3Reply) => string | false | undefined;
  readonly signal?: AbortSignal;
}

export interface S3Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly body: Buffer;
  /** The body, for a request that names its `root` or is refused. */
  readonly xml: XmlElement | undefined;
}

export type Send = (request: S3Request) => Promise<S3Reply>;

const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 10_000;
/** A store that fails, rather than asks for patience, seldom gets better by waiting. */
const FAULT_PATIENCE_MS = 30_000;
const THROTTLING_CODES = ["SlowDown", "ServiceUnavailable"];
const TRANSIENT_CODES = ["RequestTimeout", "InternalError", "OperationAborted", "ConditionalRequestConflict"];
const TOKEN_CODES = ["ExpiredToken", "InvalidToken", "TokenRefreshRequired"];
const STALE_KEY_CODES = [...TOKEN_CODES, "InvalidAccessKeyId"];
const UNKNOWN_AUTHORITY = /unable to verify|self.signed|local issuer|UnknownIssuer/;

/** A request that may succeed if it is sent again. */
export class TransientError extends Error {
  readonly retryForMs: number;

  constructor(message: string, retryForMs: number, cause?: unknown) {
    super(message, { cause });
    this.retryForMs = retryForMs;
  }
}

function faultOf({ commitTimeoutMs = 0 }: S3Options, message: string, cause?: unknown): TransientError {
  return new TransientError(message, Math.min(commitTimeoutMs, FAULT_PATIENCE_MS), cause);
}

/** Some runtimes say only "fetch failed", and give the reason as its cause. */
function deepestMessage(error: unknown): string {
  return error instanceof Error && error.cause ? deepestMessage(error.cause) : messageOf(error);
}

export function bucketAndKey(path: string): { bucket: string; key: string } {
  const [, bucket, key = ""] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/s.exec(path) ?? [];
  if (!bucket) throw new PermanentError(`${path} does not name a bucket. Write s3://bucket/key.`);
  // A URL would resolve them, and so reach another object.
  if (/(^|\/)\.\.?(\/|$)/.test(`${bucket}/${key}`)) throw new PermanentError(`${path} has a "." or ".." in its path.`);
  return { bucket, key };
}

function encode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function encodePath(path: string): string {
  return path.split("/").map(encode).join("/");
}

function urlOf(options: S3Options, { path, query = {} }: S3Request): string {
  const { bucket, key } = bucketAndKey(path);
  const endpoint = options.endpoint ?? `https://s3.${options.region}.amazonaws.com`;
  if (!/^https?:\/\/./.test(endpoint))
    throw new PermanentError(`The S3 endpoint "${endpoint}" must begin with https:// or http://.`);
  const base = endpoint.replace(/\/+$/, "");
  // AWS's certificate does not cover a bucket with a dot in its name.
  const inHost = options.virtualHosts || (options.endpoint === undefined && !bucket.includes("."));
  const root = inHost ? base.replace("://", `://${bucket}.`) : `${base}/${bucket}`;
  const search = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [`${name}=${encode(value)}`],
  );
  return `${root}${key || inHost ? "/" : ""}${encodePath(key)}${search.length > 0 ? "?" : ""}${search.join("&")}`;
}

function adviceOnKeys({ accessKeyId, identityId }: S3Options): string {
  if (accessKeyId && identityId) {
    return 'It was signed with the credentials of your AWS profile or role. For a public bucket, set "s3.anonymous".';
  }
  return `Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY${accessKeyId ? "" : ", or AWS_PROFILE: the request was anonymous"}.`;
}

function refusal(options: S3Options, { method, path }: S3Request, { status, headers, xml }: S3Reply): Error {
  const code = textOf(xml, "Code") ?? (status === 403 ? "AccessDenied" : "");
  const region = headers.get("x-amz-bucket-region") ?? textOf(xml, "Region");
  const message = [
    `S3 answered ${method} ${path} with ${status}${code ? ` ${code}` : ""}.`,
    textOf(xml, "Message"),
    TOKEN_CODES.includes(code) &&
      (options.identityId
        ? "Renew the credentials of your AWS profile or role."
        : 'Renew AWS_SESSION_TOKEN or "s3.sessionToken", and the keys that go with it.'),
    code === "RequestTimeTooSkewed" ? "Set this machine's clock." : status === 403 && adviceOnKeys(options),
    region && region !== options.region && `The bucket is in ${region}: set AWS_REGION or "s3.region".`,
  ]
    .filter(Boolean)
    .join(" ");
  if (status === 503 || status === 429 || THROTTLING_CODES.includes(code)) {
    return new TransientError(message, options.commitTimeoutMs ?? 0);
  }
  const isTransient = (status >= 500 && status !== 501) || status === 408 || TRANSIENT_CODES.includes(code);
  return isTransient ? faultOf(options, message) : Object.assign(new PermanentError(message), { code });
}

function problemOf(options: S3Options, request: S3Request, reply: S3Reply): Error | undefined {
  const { method, path, root, allow } = request;
  if (allow?.includes(reply.status)) return undefined;
  // A copy or a completed upload can fail, or be cut short, after its status of 200 has been sent.
  if (reply.status >= 300 || reply.xml?.name === "Error") return refusal(options, request, reply);
  const flaw = root && reply.xml?.name !== root ? `no ${root}` : request.flaw?.(reply);
  return flaw ? faultOf(options, `S3 answered ${method} ${path} with ${reply.status}, but with ${flaw}.`) : undefined;
}

export function s3Client(given: S3Options): Send {
  if (!given.accessKeyId !== !given.secretAccessKey) {
    throw new PermanentError("S3 needs both an access key id and a secret access key, but only one is set.");
  }
  const cache = new Map<string, ArrayBuffer>();

  async function withIdentity(refused: string | undefined): Promise<S3Options> {
    if (!given.identityId) return given;
    const { region, endpoint, ...keys } = await identityOf(given.identityId, refused);
    return {
      ...given,
      ...keys,
      endpoint: given.endpoint ?? endpoint,
      region: (!given.isRegionSet && region) || given.region,
    };
  }

  async function sendOnce(options: S3Options, request: S3Request): Promise<S3Reply> {
    const { accessKeyId, secretAccessKey, sessionToken, region } = options;
    const { method, body } = request;
    const url = urlOf(options, request);
    const plain = { ...request.headers, "accept-encoding": "identity" };
    const keys = accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
    const signed =
      keys &&
      (await new AwsV4Signer({ ...keys, url, method, headers: request.headers, service: "s3", region, cache }).sign());
    const headers = { ...plain, ...Object.fromEntries(signed?.headers ?? []) };
    const signal = AbortSignal.any([
      AbortSignal.timeout(options.timeoutMs),
      ...(request.signal ? [request.signal] : []),
    ]);
    try {
      // An object stored with a Content-Encoding must arrive as it is stored.
      const response = await fetch(url, { method, headers, body, signal, redirect: "manual", decompress: false });
      const { status } = response;
      const bytes = Buffer.from(await response.arrayBuffer());
      const isXml = bytes.length > 0 && (request.root !== undefined || status >= 300 || method !== "GET");
      return { status, headers: response.headers, body: bytes, xml: isXml ? rootOf(bytes) : undefined };
    } catch (cause) {
      const why = deepestMessage(cause);
      const advice = UNKNOWN_AUTHORITY.test(why) ? ". To trust its authority, set NODE_EXTRA_CA_CERTS." : "";
      const message = `S3 at ${new URL(url).origin} did not answer ${method} ${request.path}: ${why}${advice}`;
      throw faultOf(options, message, cause);
    }
  }

  /** A reply to HEAD has no body to give the reason for a refusal, but one to GET has. */
  async function sendExplained(options: S3Options, request: S3Request): Promise<S3Reply> {
    const reply = await sendOnce(options, request);
    const { status } = reply;
    if (request.method !== "HEAD" || status < 300 || status >= 500 || request.allow?.includes(status)) return reply;
    const other = await sendOnce(options, { method: "GET", path: request.path, headers: { range: "bytes=0-0" } });
    return other.status === status ? { ...reply, xml: other.xml } : reply;
  }

  return async (request) => {
    let refused: string | undefined;
    for (let attempt = 1; ; attempt++) {
      try {
        const options = await withIdentity(refused);
        const reply = await sendExplained(options, request);
        // Keys that were found, and have expired early or been changed at their source, are looked for again.
        const isStale = given.identityId && STALE_KEY_CODES.includes(textOf(reply.xml, "Code") ?? "");
        const mayRenew = isStale && refused !== options.accessKeyId && attempt < given.maxAttempts;
        if (mayRenew) {
          refused = options.accessKeyId;
          continue;
        }
        const error = problemOf(options, request, reply);
        if (error) throw error;
        return reply;
      } catch (error) {
        if (error instanceof PermanentError || attempt >= given.maxAttempts || request.signal?.aborted) throw error;
      }
      await sleep(Math.min(MAX_DELAY_MS, FIRST_DELAY_MS * 2 ** (attempt - 1)) * (0.5 + Math.random()));
    }
  };
}
