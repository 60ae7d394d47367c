import { afterAll, beforeEach, describe, expect, test } from "bun:test";
import { createContext } from "hibana";
import { makeCertificate, temporaryFolder } from "../../packages/cluster/test/support.ts";
import { s3Store } from "../../packages/io/src/stores/s3/store.ts";
import { uploader } from "../../packages/io/src/stores/s3/upload.ts";
import { messageOf, useFiles } from "../support/files.ts";
import { fields, mockS3, refusal, xml } from "./mock.ts";

const s3 = await mockS3();
const keys = { accessKeyId: "id", secretAccessKey: "secret" };
const conf = {
  "s3.endpoint": s3.endpoint,
  "s3.accessKeyId": "id",
  "s3.secretAccessKey": "secret",
  "s3.maxAttempts": 2,
};
const t = useFiles({ conf: { ...conf, "task.maxFailures": 1 } });
const store = s3Store({
  ...keys,
  endpoint: s3.endpoint,
  region: "auto",
  maxAttempts: 2,
  timeoutMs: 30_000,
  partBytes: 10,
});
beforeEach(s3.reset);
afterAll(s3.stop);

const OUT = "s3://bucket/out";
const put = (key, text) => s3.objects.set(key, Buffer.from(text));
const content = () => Object.fromEntries(Array.from(s3.objects, ([key, bytes]) => [key, String(bytes)]));

/** Gives the first `times` calls that match another reply. */
function misbehave(matches, reply, times = Infinity) {
  let left = times;
  s3.hook = (call, answer) =>
    matches(call) && left-- > 0 && (typeof reply === "function" ? reply(answer, call) : reply);
}

async function write(path, ...pieces) {
  const writer = store.create(path);
  for (const piece of pieces) await writer.write(Buffer.from(piece));
  await writer.close().finally(() => writer.abort());
}

const UNFINISHED = [
  "",
  '<?xml version="1.0"?>\n  ',
  "<CopyObjectResult><ETag>",
  "<html>Signed out</html>",
  refusal(200, "InternalError").body,
];

describe("a copy that answers 200 with no result", () => {
  test.each([...UNFINISHED, "<CopyObjectResult/>"])("%j keeps its source", async (body) => {
    put("from", "rows");
    misbehave(({ source }) => source, { body });
    expect(await messageOf(store.move("s3://bucket/from", "s3://bucket/to"))).toContain("with 200");
    expect(content()).toEqual({ from: "rows" });
  });

  test("is made again at commit", async () => {
    put("out/part-00000", "old\n");
    misbehave(({ source, key }) => source && key === "out/part-00000", { body: "" }, 3);
    await t.sc.parallelize(["new"], 1).saveAsTextFile(OUT, { mode: "overwrite" });
    expect(content()).toEqual({ "out/part-00000": "new\n", "out/_SUCCESS": "" });
  });
});

describe("a listing", () => {
  const listing = (...children) => ({ body: xml("ListBucketResult", ...children) });
  const isListing = ({ query }) => query["list-type"];

  test("goes on after empty pages, so the default mode sees what is there", async () => {
    for (const n of [0, 1, 2]) put(`out/part-0000${n}`, `${n}\n`);
    const before = content();
    s3.pageSize = 2;
    s3.hook = ({ query }) => {
      const token = query["continuation-token"] ?? "";
      if (!query["list-type"]) return;
      if (!token.startsWith("!")) return listing(fields({ IsTruncated: true, NextContinuationToken: `!${token}` }));
      query["continuation-token"] = token.slice(1);
    };
    expect(await messageOf(t.sc.range(0, 1).saveAsTextFile(OUT))).toContain("already exists");
    expect([content(), await t.sc.textFile(OUT).collect()]).toEqual([before, ["0", "1", "2"]]);
  });

  test.each([
    ["cannot be continued", listing(fields({ IsTruncated: true, NextMarker: "out/a" }))],
    ["cannot be continued", listing(fields({ IsTruncated: true, NextContinuationToken: "the same" }))],
    ["no ListBucketResult", { body: "<ListBucketResult><IsTruncated>fal" }],
    ["no ListBucketResult", { body: "<html/>" }],
    ["no size", listing(xml("Contents", fields({ Key: "out/a" })))],
    ["not in the folder", listing(xml("Contents", fields({ Key: "other/a", Size: 1 })))],
  ])("is an error if it says: %s", async (message, reply) => {
    put("other/a", "1");
    misbehave(isListing, reply);
    for (const call of [() => store.list(OUT, true), () => store.stat(OUT), () => store.remove(OUT)])
      expect(await messageOf(call())).toContain(message);
    expect(content()).toEqual({ "other/a": "1" });
  });

  test("of uploads is read to its end", async () => {
    for (const id of ["a", "b", "c"]) s3.uploads.set(id, { key: `out/${id}`, parts: [] });
    s3.uploads.set("d", { key: "outer", parts: [] });
    s3.pageSize = 1;
    await store.remove(OUT);
    expect([...s3.uploads.keys()]).toEqual(["d"]);
  });

  test("that is forbidden above a file does not stop its reading", async () => {
    put("out/day=1/part-00000", "a\n");
    misbehave(({ query, key }) => query["list-type"] || !s3.objects.has(key), refusal(403, "AccessDenied"));
    expect(await t.sc.textFile(`${OUT}/day=1/part-00000`).collect()).toEqual(["a"]);
  });
});

describe("an upload", () => {
  const isCompletion = ({ method, query }) => method === "POST" && query.uploadId;
  const pieces = ["a".repeat(7), "b".repeat(35), "", "c", "d".repeat(11)];

  test("has parts of one size, however it is written", async () => {
    await write(OUT, ...pieces);
    expect(s3.calls.filter(({ query }) => query.partNumber).map(({ body }) => body.length)).toEqual([
      10, 10, 10, 10, 10, 4,
    ]);
    expect(content()).toEqual({ out: pieces.join("") });
  });

  test("has larger parts only when it is near the limit on their number", async () => {
    const sizes = [];
    const send = async ({ query, body }) => {
      if (query.partNumber) sizes.push(body.length);
      return { headers: new Headers(), xml: undefined };
    };
    await uploader(send, OUT, 1).write(Buffer.alloc(32_800));
    expect([sizes.length, sizes.lastIndexOf(1), sizes.at(-1)]).toEqual([10_000, 7999, 32]);
  });

  test("whose completion's reply is lost is whole", async () => {
    misbehave(isCompletion, (answer) => answer() && "drop", 1);
    await write(OUT, ...pieces);
    expect(content()).toEqual({ out: pieces.join("") });
  });

  test("that the store has forgotten is an error", async () => {
    misbehave(isCompletion, refusal(404, "NoSuchUpload"));
    expect(await messageOf(write(OUT, ...pieces))).toContain("NoSuchUpload");
  });

  test.each(UNFINISHED)("is not complete after %j", async (body) => {
    misbehave(isCompletion, { body });
    expect(await messageOf(write(OUT, ...pieces))).toContain("with 200");
    expect(s3.uploads.size).toBe(0);
  });

  test("needs its id and each part's tag", async () => {
    misbehave(({ query }) => "uploads" in query, { body: "" });
    expect(await messageOf(write(OUT, ...pieces))).toContain("no UploadId");
    misbehave(({ query }) => query.partNumber, { body: "" });
    expect(await messageOf(write(OUT, ...pieces))).toContain("no ETag");
    expect(content()).toEqual({});
  });
});

test.each([
  ["3 bytes, not 4", { status: 206, body: "abc" }],
  ["other bytes", { status: 200, body: "abcd" }],
  ["other bytes", { status: 206, headers: { "content-range": "bytes 1-4/6" }, body: "bcde" }],
  ["replaced", { status: 206, headers: { "content-range": "bytes 2-5/6", etag: '"another"' }, body: "CDEF" }],
  ["replaced", refusal(416, "InvalidRange")],
])("a range is refused with: %s", async (message, reply) => {
  put("out", "abcdef");
  misbehave(({ headers }) => headers.range, reply);
  expect(await messageOf(store.open(await store.stat(OUT), 2, 6).read())).toContain(message);
});

test.each([
  [400, "ExpiredToken", "Renew AWS_SESSION_TOKEN"],
  [403, "InvalidAccessKeyId", "Check AWS_ACCESS_KEY_ID"],
  [403, "RequestTimeTooSkewed", "clock"],
])("%d %s is named, though a reply to HEAD has no body", async (status, code, advice) => {
  misbehave(() => true, refusal(status, code));
  expect(await messageOf(t.sc.textFile(OUT).count())).toMatch(new RegExp(`Because of ${code}.*${advice}`));
});

describe("a commit", () => {
  test("outlasts throttling that no single request would", async () => {
    misbehave(({ source, key }) => source && key === "out/part-00000", refusal(503, "SlowDown"), 5);
    await t.sc.parallelize(["a"], 1).saveAsTextFile(OUT);
    expect(content()).toEqual({ "out/part-00000": "a\n", "out/_SUCCESS": "" });
  });

  test("gives up after s3.commitTimeout, and leaves nothing", async () => {
    await using sc = await createContext({ master: "local[1]", conf: { ...conf, "s3.commitTimeout": "300ms" } });
    misbehave(({ source, key }) => source && key === "out/part-00001", refusal(503, "SlowDown"));
    expect(await messageOf(sc.parallelize(["a", "b"], 2).saveAsTextFile(OUT))).toContain("SlowDown");
    expect(content()).toEqual({});
  });

  const stores = {
    "heeds conditional writes": () => undefined,
    "ignores them": ({ headers }) => void delete headers["if-none-match"],
    "refuses them": ({ headers }) => headers["if-none-match"] && refusal(501, "NotImplemented"),
  };

  test.each(Object.keys(stores))("lets one of two applications have a new folder, if the store %s", async (kind) => {
    await using other = await createContext({ master: "local[1]", conf });
    for (const mode of ["error", "overwrite"]) {
      s3.reset();
      // Both ask for the lock at the same moment.
      const { promise, resolve } = Promise.withResolvers();
      let asked = 0;
      s3.hook = async (call) => {
        if (call.headers["if-none-match"] && ++asked === 2) resolve();
        if (call.headers["if-none-match"]) await promise;
        return stores[kind](call);
      };
      const rows = [
        ["a", "b", "c"],
        ["x", "y"],
      ];
      const ends = await Promise.allSettled(
        [t.sc, other].map((sc, n) => sc.parallelize(rows[n], 3 - n).saveAsTextFile(OUT, { mode })),
      );
      expect(ends.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
      expect(await t.sc.textFile(OUT).collect()).toEqual(rows[ends.findIndex(({ value }) => value)]);
      expect(Object.keys(content()).filter((key) => key.includes("/_"))).toEqual(["out/_SUCCESS"]);
    }
  });
});

test("a store with an unknown authority is refused, with the way to trust it", async () => {
  using folder = temporaryFolder();
  const { cert, key } = (await makeCertificate(folder.path)).tls;
  await using server = Bun.serve({ hostname: "127.0.0.1", port: 0, tls: { cert, key }, fetch: () => new Response() });
  const untrusted = s3Store({ endpoint: server.url.origin, region: "auto", maxAttempts: 1, timeoutMs: 30_000 });
  await expect(untrusted.stat(OUT)).rejects.toThrow("set NODE_EXTRA_CA_CERTS");
});
