import type { FileEntry, FileReader } from "@hibana/core";
import { PermanentError } from "@hibana/task";
import type { S3Reply, Send } from "./client.ts";

const CHUNK_BYTES = 64 * 1024;
const RANGE_BYTES = 8 * 1024 * 1024;

/** Reads an object in ranges, each retried on its own, and fetches the next while one is being consumed. */
export function rangedReader(send: Send, file: FileEntry, start: number, expectedEnd: number): FileReader {
  const cancel = new AbortController();
  let position = start;
  let current: Uint8Array = new Uint8Array(0);
  let ahead: Promise<Uint8Array> | undefined;

  async function fetchNext(): Promise<Uint8Array> {
    const from = position;
    // Past the expected end only the last record is left, so ranges start small there.
    const wanted = from < expectedEnd ? expectedEnd - from : CHUNK_BYTES + from - expectedEnd;
    const to = Math.min(file.size, from + Math.min(wanted, RANGE_BYTES));
    position = to;
    const headers = { range: `bytes=${from}-${to - 1}`, ...(file.version && { "if-match": file.version }) };
    const isReplaced = ({ status, headers }: S3Reply): boolean => {
      // Not every store heeds If-Match.
      const [listed, sent] = [file.version, headers.get("etag")].map((tag) => tag?.replace(/^W\/|"/g, ""));
      return status >= 400 || Boolean(listed && sent && listed !== sent);
    };
    const flaw = (reply: S3Reply): string | undefined => {
      if (isReplaced(reply)) return undefined;
      if (reply.body.length !== to - from) return `${reply.body.length} bytes, not ${to - from}`;
      const range = reply.headers.get("content-range") ?? "bytes 0-";
      return range.startsWith(`bytes ${from}-`) ? undefined : `other bytes than ${headers.range}`;
    };
    const reply = await send({
      method: "GET",
      path: file.path,
      headers,
      allow: [404, 412, 416],
      flaw,
      signal: cancel.signal,
    });
    if (isReplaced(reply)) {
      throw new PermanentError(`${file.path} was replaced or removed after it was listed. Create the dataset again.`);
    }
    return reply.body;
  }

  function take(): Uint8Array {
    const chunk = current.subarray(0, CHUNK_BYTES);
    current = current.subarray(CHUNK_BYTES);
    return chunk;
  }

  async function refill(): Promise<Uint8Array> {
    current = await (ahead ?? fetchNext());
    ahead = position < Math.min(expectedEnd, file.size) ? fetchNext() : undefined;
    ahead?.catch(() => {});
    return take();
  }

  return {
    read: () => (current.length > 0 ? take() : ahead || position < file.size ? refill() : undefined),
    close: () => cancel.abort(),
  };
}
