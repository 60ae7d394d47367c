import { createHash } from "node:crypto";
import type { FileWriter } from "@hibana/core";
import { encodePath, type S3Reply, type S3Request, type Send, TransientError } from "./client.ts";
import { statObject } from "./listing.ts";
import { textOf } from "./xml.ts";

const PART_BYTES = 8 * 1024 * 1024;
/** Cloudflare R2 wants parts of one size. But an upload may have only 10,000, so the last ones double now and then. */
const EQUAL_PARTS = 8000;
const PARTS_PER_DOUBLING = 400;
/** One request can copy at most 5 GB. */
const COPY_PART_BYTES = 1024 * 1024 * 1024;

type UploadPart = Pick<S3Request, "body" | "headers" | "root">;

export function checksummed(body: Uint8Array): UploadPart {
  return { body, headers: { "content-md5": createHash("md5").update(body).digest("base64") } };
}

const tagOf = ({ xml, headers }: S3Reply): string => textOf(xml, "ETag") || (headers.get("etag") ?? "");
const lacksTag = (reply: S3Reply): string | false => !tagOf(reply) && "no ETag";

class MultipartUpload {
  readonly #tags: string[] = [];
  readonly #send: Send;
  readonly #path: string;
  #uploadId: string | undefined;

  constructor(send: Send, path: string) {
    this.#send = send;
    this.#path = path;
  }

  async add(part: UploadPart): Promise<void> {
    const path = this.#path;
    if (!this.#uploadId) {
      const flaw = ({ xml }: S3Reply): string | false => !textOf(xml, "UploadId") && "no UploadId";
      this.#uploadId = textOf(
        (await this.#send({ method: "POST", path, query: { uploads: "" }, flaw })).xml,
        "UploadId",
      );
    }
    const query = { partNumber: String(this.#tags.length + 1), uploadId: this.#uploadId };
    this.#tags.push(tagOf(await this.#send({ method: "PUT", path, query, flaw: lacksTag, ...part })));
  }

  /** `oldVersion` is that of the object which this replaces. */
  async complete(size: number, oldVersion?: string): Promise<void> {
    const path = this.#path;
    const escaped = (tag: string): string => tag.replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`);
    const parts = this.#tags.map(
      (tag, index) => `<Part><PartNumber>${index + 1}</PartNumber><ETag>${escaped(tag)}</ETag></Part>`,
    );
    const body = Buffer.from(`<CompleteMultipartUpload>${parts.join("")}</CompleteMultipartUpload>`);
    const [query, root] = [{ uploadId: this.#uploadId }, "CompleteMultipartUploadResult"];
    try {
      await this.#send({ method: "POST", path, query, body, root });
    } catch (error) {
      // When the reply to a completed upload is lost, some stores no longer know the upload at the next try.
      if ((error as { code?: string }).code !== "NoSuchUpload") throw error;
      const stored = await statObject(this.#send, path);
      if (stored?.size !== size || stored.version === oldVersion) throw new TransientError((error as Error).message, 1);
    }
    this.#uploadId = undefined;
  }

  async abort(): Promise<void> {
    const uploadId = this.#uploadId;
    this.#uploadId = undefined;
    if (uploadId) await this.#send({ method: "DELETE", path: this.#path, query: { uploadId }, allow: [404] });
  }
}

/** A small file is one request. A large one goes in parts, each sent while the next is being made. */
export function uploader(send: Send, path: string, firstPartBytes = PART_BYTES): FileWriter {
  const upload = new MultipartUpload(send, path);
  let pieces: Uint8Array[] = [];
  let [heldBytes, sentBytes, parts] = [0, 0, 0];
  let sending: Promise<void> | undefined;

  const partBytes = (): number =>
    firstPartBytes * 2 ** Math.max(0, Math.ceil((parts + 1 - EQUAL_PARTS) / PARTS_PER_DOUBLING));

  function take(length: number): UploadPart {
    const held = pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
    pieces = length < held.length ? [held.subarray(length)] : [];
    heldBytes -= length;
    sentBytes += length;
    return checksummed(held.subarray(0, length));
  }

  async function sendParts(leastBytes: () => number): Promise<void> {
    while (heldBytes >= leastBytes()) {
      await sending;
      sending = upload.add(take(Math.min(heldBytes, partBytes())));
      sending.catch(() => {});
      parts++;
    }
  }

  return {
    write(bytes) {
      pieces.push(bytes);
      heldBytes += bytes.length;
      return heldBytes >= partBytes() ? sendParts(partBytes) : undefined;
    },
    async close() {
      if (!sending) return void (await send({ method: "PUT", path, ...take(heldBytes) }));
      await sendParts(() => 1);
      await sending;
      await upload.complete(sentBytes);
    },
    async abort() {
      await sending?.catch(() => {});
      await upload.abort();
    },
  };
}

/** Copies within the store, so no data passes through this process. */
export async function copy(
  send: Send,
  from: string,
  to: string,
  size: number,
  partBytes = COPY_PART_BYTES,
): Promise<void> {
  const headers = { "x-amz-copy-source": encodePath(from.slice("s3:/".length)) };
  if (size <= partBytes)
    return void (await send({ method: "PUT", path: to, headers, root: "CopyObjectResult", flaw: lacksTag }));
  const replaced = await statObject(send, to);
  const upload = new MultipartUpload(send, to);
  try {
    for (let start = 0; start < size; start += partBytes) {
      const range = `bytes=${start}-${Math.min(size, start + partBytes) - 1}`;
      await upload.add({ headers: { ...headers, "x-amz-copy-source-range": range }, root: "CopyPartResult" });
    }
    await upload.complete(size, replaced?.version);
  } finally {
    await upload.abort();
  }
}
