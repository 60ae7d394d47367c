import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const tagOf = (bytes) => `"${createHash("md5").update(bytes).digest("hex")}"`;
const escaped = (text) => String(text).replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);

export const xml = (name, ...children) => `<${name}>${children.flat().join("")}</${name}>`;
export const fields = (values) => Object.entries(values).map(([name, value]) => xml(name, escaped(value)));
export const refusal = (status, Code) => ({
  status,
  body: xml("Error", fields({ Code, Message: `Because of ${Code}.` })),
});

/**
 * One bucket in memory, on loopback, for the replies that a real server cannot be made to give. `hook(call, answer)` may
 * give another reply than `answer()`, or `"drop"` to close the connection.
 */
export async function mockS3() {
  const objects = new Map();
  const uploads = new Map();
  const mock = { objects, uploads, calls: [], pageSize: 1000, hook: undefined };
  let uploadCount = 0;

  function page(root, names, after, limit, cursor, itemOf) {
    const rest = names.toSorted().filter((name) => name > (after ?? ""));
    const shown = rest.slice(0, Math.min(mock.pageSize, limit ?? Infinity));
    const IsTruncated = shown.length < rest.length;
    return {
      body: xml(root, fields({ IsTruncated, ...(IsTruncated && { [cursor]: shown.at(-1) }) }), shown.map(itemOf)),
    };
  }

  function list({ prefix, delimiter, ...query }) {
    const cut = (key) => key.slice(0, (delimiter && key.indexOf("/", prefix.length) + 1) || undefined);
    const names = [...new Set([...objects.keys()].filter((key) => key.startsWith(prefix)).map(cut))];
    const itemOf = (Key) =>
      objects.has(Key)
        ? xml("Contents", fields({ Key, Size: objects.get(Key).length, ETag: tagOf(objects.get(Key)) }))
        : xml("CommonPrefixes", fields({ Prefix: Key }));
    return page(
      "ListBucketResult",
      names,
      query["continuation-token"],
      query["max-keys"],
      "NextContinuationToken",
      itemOf,
    );
  }

  function upload({ method, key, query: { uploadId, partNumber }, body }) {
    const { parts } = uploads.get(uploadId) ?? {};
    if (!parts) return refusal(404, "NoSuchUpload");
    if (method === "PUT") return parts.splice(partNumber - 1, 1, body) && { headers: { etag: tagOf(body) } };
    uploads.delete(uploadId);
    if (method === "DELETE") return { status: 204 };
    objects.set(key, Buffer.concat(parts));
    return { body: xml("CompleteMultipartUploadResult", fields({ ETag: tagOf(objects.get(key)) })) };
  }

  function answer(call) {
    const { method, key, query, headers, body } = call;
    if (query.uploadId) return upload(call);
    if ("uploads" in query && method === "POST") {
      uploads.set(`u${++uploadCount}`, { key, parts: [] });
      return { body: xml("InitiateMultipartUploadResult", fields({ UploadId: `u${uploadCount}` })) };
    }
    if ("uploads" in query) {
      const ids = [...uploads.keys()].filter((id) => uploads.get(id).key.startsWith(query.prefix));
      const itemOf = (UploadId) => xml("Upload", fields({ UploadId, Key: uploads.get(UploadId).key }));
      return page(
        "ListMultipartUploadsResult",
        ids,
        query["upload-id-marker"],
        undefined,
        "NextUploadIdMarker",
        itemOf,
      );
    }
    if (query["list-type"]) return list(query);
    if (method === "DELETE") return { status: 204, removed: objects.delete(key) };
    if (method === "PUT" && !call.source) {
      if (headers["if-none-match"] && objects.has(key)) return refusal(412, "PreconditionFailed");
      return { headers: { etag: tagOf(objects.set(key, body).get(key)) } };
    }
    const bytes = objects.get(call.source ?? key);
    if (!bytes) return refusal(404, "NoSuchKey");
    const etag = tagOf(bytes);
    if (call.source) return objects.set(key, bytes) && { body: xml("CopyObjectResult", fields({ ETag: etag })) };
    if (headers["if-match"] && headers["if-match"] !== etag) return refusal(412, "PreconditionFailed");
    const [from, last] = headers.range?.match(/\d+/g).map(Number) ?? [];
    if (from === undefined) return { headers: { etag, "content-length": bytes.length }, body: bytes };
    const range = `bytes ${from}-${last}/${bytes.length}`;
    return { status: 206, headers: { etag, "content-range": range }, body: bytes.subarray(from, last + 1) };
  }

  const server = createServer(async (request, response) => {
    const { method, headers } = request;
    const url = new URL(request.url, "http://127.0.0.1");
    const keyOf = (path) => path && decodeURIComponent(path).replace(/^\/[^/]+\/?/, "");
    const [key, source] = [url.pathname, headers["x-amz-copy-source"]].map(keyOf);
    const call = {
      method,
      key,
      source,
      headers,
      query: Object.fromEntries(url.searchParams),
      body: await buffer(request),
    };
    mock.calls.push(call);
    const reply = (await mock.hook?.(call, () => answer(call))) || answer(call);
    if (reply === "drop") return response.destroy();
    response.writeHead(reply.status ?? 200, reply.headers).end(method === "HEAD" ? undefined : reply.body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return Object.assign(mock, {
    endpoint: `http://127.0.0.1:${server.address().port}`,
    reset() {
      for (const map of [objects, uploads]) map.clear();
      Object.assign(mock, { calls: [], pageSize: 1000, hook: undefined });
    },
    stop: () => server.close().closeAllConnections(),
  });
}
