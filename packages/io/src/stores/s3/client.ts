import { setTimeout as sleep } from "node:timers/promises";
import { PermanentError } from "@hibana/task";
import { AwsV4Signer } from "aws4fetch";
import { messageOf } from "../../settle.ts";
import { rootOf, textOf } from "./xml.ts";

export interface S3Options {
  readonly endpoint: string | undefined;
  readonly region: string;
  readonly accessKeyId: string | undefined;
  readonly secretAccessKey: string | undefined;
  readonly sessionToken: string | undefined;
  readonly virtualHosts: boolean;
  readonly maxAttempts: number;
  readonly timeoutMs: number;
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
  readonly signal?: AbortSignal;
}

export interface S3Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly body: Buffer;
}

export type Send = (request: S3Request) => Promise<S3Reply>;

const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 10_000;
const TRANSIENT_CODES = ["RequestTimeout", "SlowDown", "InternalError", "ServiceUnavailable"];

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

function refusal(
  options: S3Options,
  { method, path }: S3Request,
  { status, headers, body }: S3Reply,
): Error | undefined {
  // A copy or a completed upload can fail after its status of 200 has been sent.
  if (status < 300 && (method === "GET" || !body.includes("<Error>"))) return undefined;
  const xml = rootOf(body);
  const code = textOf(xml, "Code");
  const region = headers.get("x-amz-bucket-region");
  const message = [
    `S3 answered ${method} ${path} with ${status}${code ? ` ${code}` : ""}.`,
    textOf(xml, "Message"),
    status === 403 &&
      `Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY${options.accessKeyId ? "" : ", which are not set"}.`,
    region && region !== options.region && `The bucket is in ${region}: set AWS_REGION or "s3.region".`,
  ]
    .filter(Boolean)
    .join(" ");
  const isTransient = status >= 500 || status === 429 || status === 408 || TRANSIENT_CODES.includes(code ?? "");
  return isTransient ? new Error(message) : new PermanentError(message);
}

/** Signs requests with the given keys only: no credential is ever fetched from anywhere. */
export function s3Client(options: S3Options): Send {
  const { accessKeyId, secretAccessKey, sessionToken, region } = options;
  if (!accessKeyId !== !secretAccessKey) {
    throw new PermanentError("S3 needs both an access key id and a secret access key, but only one is set.");
  }
  const cache = new Map<string, ArrayBuffer>();

  async function sendOnce(request: S3Request): Promise<S3Reply> {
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
      return { status: response.status, headers: response.headers, body: Buffer.from(await response.arrayBuffer()) };
    } catch (cause) {
      throw new Error(`S3 at ${new URL(url).origin} did not answer ${method} ${request.path}: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  return async (request) => {
    for (let attempt = 1; ; attempt++) {
      try {
        const reply = await sendOnce(request);
        const error = request.allow?.includes(reply.status) ? undefined : refusal(options, request, reply);
        if (error) throw error;
        return reply;
      } catch (error) {
        if (error instanceof PermanentError || attempt >= options.maxAttempts || request.signal?.aborted) throw error;
      }
      await sleep(Math.min(MAX_DELAY_MS, FIRST_DELAY_MS * 2 ** (attempt - 1)) * (0.5 + Math.random()));
    }
  };
}
