import type { FileEntry } from "@hibana/core";
import type { XmlElement } from "@rgrove/parse-xml";
import { bucketAndKey, type S3Reply, type S3Request, type Send } from "./client.ts";
import { elements, textOf } from "./xml.ts";

export function folderEntry(path: string): FileEntry {
  return { path, isFolder: true, size: 0, version: "", isLink: false };
}

export function timeOf(text: string | null | undefined): number | undefined {
  return Date.parse(text ?? "") || undefined;
}

function prefixOf(folder: string): { root: string; prefix: string } {
  const { bucket, key } = bucketAndKey(folder);
  return { root: `s3://${bucket}`, prefix: key === "" ? "" : `${key}/` };
}

/** Any page may be short or empty: only `IsTruncated` says that it is the last. `cursor` names the elements that go on. */
async function* paged(
  send: Send,
  request: S3Request,
  cursor: Readonly<Record<string, string>>,
): AsyncGenerator<XmlElement | undefined> {
  const nextOf = (xml: XmlElement | undefined): S3Request["query"] =>
    textOf(xml, "IsTruncated")?.trim() === "true"
      ? Object.fromEntries(Object.entries(cursor).map(([name, element]) => [name, textOf(xml, element) || undefined]))
      : undefined;
  for (let from: S3Request["query"] = {}; from; ) {
    const here = JSON.stringify(from);
    const flaw = (reply: S3Reply): string | false | undefined =>
      ["{}", here].includes(JSON.stringify(nextOf(reply.xml)))
        ? "a listing that is cut short and cannot be continued"
        : request.flaw?.(reply);
    const { status, xml }: S3Reply = await send({ ...request, query: { ...request.query, ...from }, flaw });
    if (status >= 300) return;
    yield xml;
    from = nextOf(xml);
  }
}

/** Pages of objects, with the empty ones that consoles make for folders, whose paths end in a slash. */
export async function* pages(
  send: Send,
  folder: string,
  query: S3Request["query"],
  namePrefix = "",
): AsyncGenerator<FileEntry[]> {
  const { root, prefix } = prefixOf(folder);
  const isSound = (item: XmlElement): boolean =>
    (textOf(item, "Key") ?? "").startsWith(prefix) && /^\d+$/.test(textOf(item, "Size") ?? "");
  const flaw = ({ xml }: S3Reply): string | false =>
    !(
      elements(xml, "Contents").every(isSound) &&
      elements(xml, "CommonPrefixes").every((item) => textOf(item, "Prefix")?.startsWith(prefix))
    ) && "an entry that has no size, or is not in the folder";
  const request: S3Request = {
    method: "GET",
    path: root,
    query: { "list-type": "2", prefix: prefix + namePrefix, ...query },
    root: "ListBucketResult",
    flaw,
  };
  for await (const xml of paged(send, request, { "continuation-token": "NextContinuationToken" })) {
    const files = elements(xml, "Contents").map((item) => ({
      path: `${root}/${textOf(item, "Key")}`,
      isFolder: false,
      size: Number(textOf(item, "Size")),
      version: textOf(item, "ETag") ?? "",
      modified: timeOf(textOf(item, "LastModified")),
    }));
    const folders = elements(xml, "CommonPrefixes").map((item) => `${root}/${textOf(item, "Prefix")?.slice(0, -1)}`);
    yield [...files, ...folders.map(folderEntry)];
  }
}

/** The unfinished multipart uploads in a folder, if the credentials may list them. */
export async function uploadsIn(send: Send, folder: string): Promise<Array<{ path: string; uploadId: string }>> {
  const { root, prefix } = prefixOf(folder);
  const request: S3Request = {
    method: "GET",
    path: root,
    query: { uploads: "", prefix },
    root: "ListMultipartUploadsResult",
    allow: [403, 404, 405, 501],
  };
  const cursor = { "key-marker": "NextKeyMarker", "upload-id-marker": "NextUploadIdMarker" };
  return (await Array.fromAsync(paged(send, request, cursor)))
    .flatMap((xml) => elements(xml, "Upload"))
    .map((upload) => ({ path: `${root}/${textOf(upload, "Key")}`, uploadId: textOf(upload, "UploadId") ?? "" }))
    .filter(({ path, uploadId }) => uploadId !== "" && path.startsWith(`${root}/${prefix}`));
}

export async function statObject(send: Send, path: string): Promise<FileEntry | undefined> {
  if (bucketAndKey(path).key === "") return undefined;
  // Some stores answer for a folder as well.
  const isFolder = (headers: Headers): boolean => /directory$/.test(headers.get("content-type") ?? "");
  const flaw = ({ headers }: S3Reply): string | false =>
    !isFolder(headers) && !headers.has("content-length") && "no size";
  const { status, headers } = await send({ method: "HEAD", path, allow: [404], flaw });
  if (status === 404 || isFolder(headers)) return undefined;
  const [size, version] = [Number(headers.get("content-length")), headers.get("etag") ?? ""];
  return { path, isFolder: false, size, version, modified: timeOf(headers.get("last-modified")) };
}
