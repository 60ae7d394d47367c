import type { FileStore } from "@hibana/core";
import { bucketAndKey, type S3Options, s3Client } from "./client.ts";
import { folderEntry, pages, statObject, uploadsIn } from "./listing.ts";
import { rangedReader } from "./reader.ts";
import { checksummed, copy, uploader } from "./upload.ts";

const DELETES_AT_ONCE = 16;

export function s3Store(options: S3Options): FileStore {
  const send = s3Client(options);
  const erase = (path: string): Promise<unknown> => send({ method: "DELETE", path, allow: [404] });
  return {
    async stat(path) {
      const file = await statObject(send, path);
      if (file) return file;
      for await (const page of pages(send, path, { "max-keys": "1" })) if (page.length > 0) return folderEntry(path);
      return bucketAndKey(path).key === "" ? folderEntry(path) : undefined;
    },
    async list(folder, deep, prefix) {
      const entries = await Array.fromAsync(pages(send, folder, { delimiter: deep ? undefined : "/" }, prefix));
      return entries
        .flat()
        .filter(({ path, isFolder }) => isFolder || !(path.endsWith("/") || path.endsWith("_$folder$")));
    },
    open: (file, start, end) => rangedReader(send, file, start, end),
    create: (path) => uploader(send, path, options.partBytes),
    async createNew(path, bytes) {
      const { body, headers } = checksummed(bytes);
      // A store that lacks conditional writes says so with 501 or 400, and old MinIO refuses them with 304.
      const allow = [304, 400, 412, 501];
      return (
        (await send({ method: "PUT", path, body, headers: { ...headers, "if-none-match": "*" }, allow })).status < 300
      );
    },
    async move(from, to) {
      const file = await statObject(send, from);
      if (!file) throw new Error(`${from} does not exist`);
      await copy(send, from, to, file.size);
      await erase(from);
    },
    async remove(path) {
      if (await statObject(send, path)) return void (await erase(path));
      // These hold the parts that a killed task had uploaded.
      for (const { uploadId, ...upload } of await uploadsIn(send, path)) {
        await send({ method: "DELETE", path: upload.path, query: { uploadId }, allow: [403, 404] });
      }
      for await (const page of pages(send, path, {})) {
        while (page.length > 0) await Promise.all(page.splice(0, DELETES_AT_ONCE).map((file) => erase(file.path)));
      }
    },
    /** All that an empty folder can be is the object that a console made for it. */
    async prune(folder) {
      let isMarked = false;
      for await (const page of pages(send, folder, { "max-keys": "2" })) {
        if (page.some(({ path }) => path !== `${folder}/`)) return;
        isMarked ||= page.length > 0;
      }
      if (isMarked) await erase(`${folder}/`);
    },
  };
}
