import { createHash } from "node:crypto";
import type { FileWriter } from "@hibana/core";
import { encodePath, type S3Reply, type S3Request, type Send } from "./client.ts";
import { rootOf, textOf } from "./xml.ts";

const PART_BYTES = 8 * 1024 * 1024;
/** Parts grow by their first size after this many, since an upload may have only 10,000. */
const PARTS_PER_SIZE = 200;
/** One request can copy at most 5 GB. */
const COPY_PART_BYTES = 1024 * 1024 * 1024;

type UploadPart = Pick<S3Request, "body" | "headers">;

function checksummed(body: Uint8Array): UploadPart {
  return { body, headers: { "content-md5": createHash("md5").update(body).digest("base64") } };
}

class MultipartUpload {
  /** One for each part so far. */
  readonly tags: string[] = [];
  readonly #send: (request: Omit<S3Request, "path">) => Promise<S3Reply>;
  #uploadId: string | undefined;

  constructor(send: Send, path: string) {
    this.#send = (request) => send({ ...request, path });
  }

  async add(part: UploadPart): Promise<void> {
    this.#uploadId ??= textOf(rootOf((await this.#send({ method: "POST", query: { uploads: "" } })).body), "UploadId");
    const query = { partNumber: String(this.tags.length + 1), uploadId: this.#uploadId };
    const { headers, body } = await this.#send({ method: "PUT", query, ...part });
    this.tags.push(textOf(rootOf(body), "ETag") ?? headers.get("etag") ?? "");
  }

  async complete(): Promise<void> {
    const parts = this.tags.map(
      (tag, index) => `<Part><PartNumber>${index + 1}</PartNumber><ETag>${tag}</ETag></Part>`,
    );
    const body = Buffer.from(`<CompleteMultipartUpload>${parts.join("")}</CompleteMultipartUpload>`);
    await this.#send({ method: "POST", query: { uploadId: this.#uploadId }, body });
    this.#uploadId = undefined;
  }

  async abort(): Promise<void> {
    const uploadId = this.#uploadId;
    this.#uploadId = undefined;
    if (uploadId) await this.#send({ method: "DELETE", query: { uploadId }, allow: [404] });
  }
}

/** A small file is one request. A large one goes in parts, each sent while the next is being made. */
export function uploader(send: Send, path: string): FileWriter {
  const upload = new MultipartUpload(send, path);
  let pieces: Uint8Array[] = [];
  let heldBytes = 0;
  let sending: Promise<void> | undefined;

  function takeHeld(): UploadPart {
    const body = Buffer.concat(pieces);
    [pieces, heldBytes] = [[], 0];
    return checksummed(body);
  }

  async function sendPart(): Promise<void> {
    await sending;
    sending = upload.add(takeHeld());
    sending.catch(() => {});
  }

  return {
    write(bytes) {
      pieces.push(bytes);
      heldBytes += bytes.length;
      return heldBytes >= PART_BYTES * (1 + Math.floor(upload.tags.length / PARTS_PER_SIZE)) ? sendPart() : undefined;
    },
    async close() {
      if (!sending) return void (await send({ method: "PUT", path, ...takeHeld() }));
      if (heldBytes > 0) await sendPart();
      await sending;
      await upload.complete();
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
  if (size <= partBytes) return void (await send({ method: "PUT", path: to, headers }));
  const upload = new MultipartUpload(send, to);
  try {
    for (let start = 0; start < size; start += partBytes) {
      const range = `bytes=${start}-${Math.min(size, start + partBytes) - 1}`;
      await upload.add({ headers: { ...headers, "x-amz-copy-source-range": range } });
    }
    await upload.complete();
  } finally {
    await upload.abort();
  }
}
