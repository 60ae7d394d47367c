import type { FileEntry, FileStore } from "@hibana/core";
import { bucketAndKey, type S3Options, type S3Request, type Send, s3Client } from "./client.ts";
import { rangedReader } from "./reader.ts";
import { copy, uploader } from "./upload.ts";
import { elements, rootOf, textOf } from "./xml.ts";

const DELETES_AT_ONCE = 16;

function folderEntry(path: string): FileEntry {
  return { path, isFolder: true, size: 0, version: "" };
}

function prefixOf(folder: string): { root: string; prefix: string } {
  const { bucket, key } = bucketAndKey(folder);
  return { root: `s3://${bucket}`, prefix: key === "" ? "" : `${key}/` };
}

/** Pages of objects, with the empty ones that consoles make for folders, whose paths end in a slash. */
async function* pages(send: Send, folder: string, query: S3Request["query"]): AsyncGenerator<FileEntry[]> {
  const { root, prefix } = prefixOf(folder);
  let token: string | undefined;
  do {
    const page = { "list-type": "2", prefix, "continuation-token": token, ...query };
    const xml = rootOf((await send({ method: "GET", path: root, query: page })).body);
    if (xml?.name !== "ListBucketResult") throw new Error("the endpoint's answer is not an S3 listing");
    const files = elements(xml, "Contents").map((item) => ({
      path: `${root}/${textOf(item, "Key")}`,
      isFolder: false,
      size: Number(textOf(item, "Size")),
      version: textOf(item, "ETag") ?? "",
    }));
    const folders = elements(xml, "CommonPrefixes").map((item) => `${root}/${textOf(item, "Prefix")?.slice(0, -1)}`);
    yield [...files, ...folders.map(folderEntry)];
    token = textOf(xml, "IsTruncated") === "true" ? textOf(xml, "NextContinuationToken") : undefined;
  } while (token);
}

async function statObject(send: Send, path: string): Promise<FileEntry | undefined> {
  if (bucketAndKey(path).key === "") return undefined;
  const { status, headers } = await send({ method: "HEAD", path, allow: [404] });
  // Some stores answer for a folder as well.
  if (status === 404 || /directory$/.test(headers.get("content-type") ?? "")) return undefined;
  return { path, isFolder: false, size: Number(headers.get("content-length")), version: headers.get("etag") ?? "" };
}

/** Frees the parts that a killed task had uploaded, if the credentials may list them. */
async function abortUploads(send: Send, folder: string): Promise<void> {
  const { root, prefix } = prefixOf(folder);
  const { body } = await send({ method: "GET", path: root, query: { uploads: "", prefix }, allow: [403, 404, 501] });
  for (const upload of elements(rootOf(body), "Upload")) {
    const query = { uploadId: textOf(upload, "UploadId") };
    await send({ method: "DELETE", path: `${root}/${textOf(upload, "Key")}`, query, allow: [403, 404] });
  }
}

export function s3Store(options: S3Options): FileStore {
  const send = s3Client(options);
  const erase = (path: string): Promise<unknown> => send({ method: "DELETE", path, allow: [404] });
  return {
    async stat(path) {
      const file = await statObject(send, path);
      if (file) return file;
      const { value: first } = await pages(send, path, { "max-keys": "1" }).next();
      return first.length > 0 || bucketAndKey(path).key === "" ? folderEntry(path) : undefined;
    },
    async list(folder, deep) {
      const entries = await Array.fromAsync(pages(send, folder, { delimiter: deep ? undefined : "/" }));
      return entries
        .flat()
        .filter(({ path, isFolder }) => isFolder || !(path.endsWith("/") || path.endsWith("_$folder$")));
    },
    open: (file, start, end) => rangedReader(send, file, start, end),
    create: (path) => uploader(send, path),
    async move(from, to) {
      const file = await statObject(send, from);
      if (!file) throw new Error(`${from} does not exist`);
      await copy(send, from, to, file.size);
      await erase(from);
    },
    async remove(path) {
      if (await statObject(send, path)) return void (await erase(path));
      await abortUploads(send, path);
      for await (const page of pages(send, path, {})) {
        while (page.length > 0) await Promise.all(page.splice(0, DELETES_AT_ONCE).map((file) => erase(file.path)));
      }
    },
  };
}
