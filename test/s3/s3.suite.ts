import { afterAll, describe, expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { gzipSync } from "node:zlib";
import { createContext, TaskContext } from "hibana";
import { s3Store } from "../../packages/io/src/stores/s3/store.ts";
import { copy } from "../../packages/io/src/stores/s3/upload.ts";
import { failure, messageOf, roundTripOnDeno } from "../support/files.ts";
import { BUCKET, startS3 } from "./server.ts";

const { options, send, stop } = await startS3();
const store = s3Store(options);
Object.assign(process.env, {
  AWS_ENDPOINT_URL_S3: options.endpoint,
  AWS_ACCESS_KEY_ID: options.accessKeyId,
  AWS_SECRET_ACCESS_KEY: options.secretAccessKey,
  AWS_SESSION_TOKEN: "",
});
const sc = await createContext({ master: "local[2]" });
afterAll(async () => {
  await sc.stop();
  await stop();
});

const put = (key, content, headers) =>
  send({ method: "PUT", path: `${BUCKET}/${key}`, body: Buffer.from(content), headers });
const keysIn = async (folder) =>
  (await store.list(folder, true)).map(({ path }) => path.slice(folder.length + 1)).sort();
const uploads = async () =>
  `${(await send({ method: "GET", path: BUCKET, query: { uploads: "" } })).body}`.split("<Upload>").length - 1;

test("gzipped logs become partitioned Parquet on a local cluster", async () => {
  const logs = Array.from({ length: 3000 }, (_, id) => ({
    id,
    day: `2024-01-0${(id % 3) + 1}`,
    status: id % 7 ? 200 : 500,
  }));
  for (let part = 0; part < 3; part++) {
    const lines = logs.slice(part * 1000, part * 1000 + 1000).map((log) => JSON.stringify(log));
    await put(`logs/${part}.jsonl.gz`, gzipSync(lines.join("\n")), part === 0 ? { "content-encoding": "gzip" } : {});
  }
  await using cluster = await createContext({ master: "local-cluster[2,1,1024]" });
  const errors = cluster.jsonLines(`${BUCKET}/logs/*.gz`).filter(({ status }) => status === 500);
  await errors.coalesce(1, true).saveAsParquet(`${BUCKET}/errors`, { partitionBy: "day" });
  expect(await keysIn(`${BUCKET}/errors`)).toEqual([
    "_SUCCESS",
    ...[1, 2, 3].map((day) => `day=2024-01-0${day}/part-00000.parquet`),
  ]);
  expect(
    await cluster
      .parquet(`${BUCKET}/errors`)
      .sortBy(({ id }) => id)
      .collect(),
  ).toEqual(logs.filter(({ status }) => status === 500));
});

test("every format makes the round trip on Deno", () => {
  expect(roundTripOnDeno(`${BUCKET}/deno`)).toBe("ok\n");
});

test("a listing takes several pages", async () => {
  for (let start = 0; start < 1100; start += 50)
    await Promise.all(Array.from({ length: 50 }, (_, i) => put(`many/${start + i}`, `${start + i}`)));
  expect(await sc.textFile(`${BUCKET}/many`).map(Number).sum()).toBe((1099 * 1100) / 2);
});

test("a large part goes up in pieces and comes back in ranges", async () => {
  const out = `${BUCKET}/large`;
  const text = `${"x".repeat(500)}\n${"y".repeat(500)}`;
  await sc
    .range(0, 20_000, 1, 1)
    .map((n) => ({ n, text }))
    .saveAsCsv(out);
  for (const minPartitions of [1, 7]) {
    const numbers = sc.csv(out, { minPartitions }).map((row) => row.text === text && Number(row.n));
    expect(await numbers.collect()).toEqual(Array.from({ length: 20_000 }, (_, n) => n));
  }
  const { size } = await store.stat(`${out}/part-00000.csv`);
  await copy(send, `${out}/part-00000.csv`, `${BUCKET}/copied.csv`, size, 6 * 1024 * 1024);
  expect(await sc.csv(`${BUCKET}/copied.csv`).count()).toBe(20_000);
});

test("odd keys survive", async () => {
  const records = ["a b+c", "é&<'>", "50%/?#", "(x)*!~$"].map((key, n) => ({ n, key }));
  await sc.parallelize(records).saveAsJsonLines(`${BUCKET}/odd name`, { partitionBy: "key" });
  expect(
    await sc
      .jsonLines(`s3a://data/odd name/`)
      .sortBy(({ n }) => n)
      .collect(),
  ).toEqual(records);
  expect(await messageOf(sc.textFile(`${BUCKET}/a/../ready`).count())).toContain('".."');
});

test("saves are all or nothing", async () => {
  const out = `${BUCKET}/modes`;
  await put("modes-neighbour/keep", "1");
  await sc.range(0, 3, 1, 3).saveAsTextFile(out);
  expect(await messageOf(sc.range(0, 1).saveAsTextFile(out))).toContain("already exists");
  const failing = sc.range(0, 30, 1, 1).mapPartitions(function* (numbers) {
    for (const _ of numbers) yield randomBytes(500_000).toString("hex");
    throw new Error(`failed attempt ${TaskContext.get().attemptNumber}`);
  });
  expect(await messageOf(failing.saveAsTextFile(out, { mode: "overwrite" }))).toContain("failed attempt 3");
  expect(await keysIn(out)).toEqual(["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
  expect(await uploads()).toBe(0);
  const before = sc.textFile(out);
  await before
    .map((line) => `${line}!`)
    .coalesce(1)
    .saveAsTextFile(out, { mode: "overwrite" });
  expect(await keysIn(out)).toEqual(["_SUCCESS", "part-00000"]);
  expect(await messageOf(before.count())).toContain("replaced or removed");
  await sc.parallelize(["3!"], 1).saveAsTextFile(out, { mode: "append" });
  expect(await sc.textFile(out).collect()).toEqual(["0!", "1!", "2!", "3!"]);
  expect(await keysIn(`${BUCKET}/modes-neighbour`)).toEqual(["keep"]);
});

test("parts are rewritten to shared columns, and object files are read in ranges", async () => {
  const out = `${BUCKET}/columns`;
  const rdd = sc.parallelize([{ a: 1 }, { b: "x" }], 2);
  await rdd.saveAsCsv(`${out}/csv`, { compression: "zstd" });
  expect(await sc.csv(`${out}/csv`).collect()).toEqual([
    { a: "1", b: "" },
    { a: "", b: "x" },
  ]);
  await rdd.saveAsParquet(`${out}/parquet`, { schema: { a: "int64", b: "string" } });
  await rdd.saveAsParquet(`${out}/parquet`, { mode: "append" });
  expect(
    await sc
      .parquet(`${out}/parquet`)
      .flatMap(({ a }) => (a ? [a] : []))
      .collect(),
  ).toEqual([1n, 1n]);
  await rdd.coalesce(1).saveAsObjectFile(`${out}/objects`);
  expect(await sc.objectFile(`${out}/objects`, 7).collect()).toEqual([{ a: 1 }, { b: "x" }]);
});

test("removing a folder frees the uploads that a killed task left", async () => {
  await send({ method: "POST", path: `${BUCKET}/killed/0-0`, query: { uploads: "" } });
  expect(await uploads()).toBe(1);
  await store.remove(`${BUCKET}/killed`);
  expect(await uploads()).toBe(0);
});

test("a conditional write lets one of two applications have a new folder", async () => {
  const create = (text) => store.createNew(`${BUCKET}/lock`, Buffer.from(text));
  expect([await create("a"), await create("b"), await sc.textFile(`${BUCKET}/lock`).first()]).toEqual([
    true,
    false,
    "a",
  ]);
  await using other = await createContext({ master: "local[1]" });
  const rows = [
    ["a", "b", "c"],
    ["x", "y"],
  ];
  const ends = await Promise.allSettled(
    [sc, other].map((own, n) => own.parallelize(rows[n], 3 - n).saveAsTextFile(`${BUCKET}/race`)),
  );
  expect(ends.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  expect(await sc.textFile(`${BUCKET}/race`).collect()).toEqual(rows[ends.findIndex(({ value }) => value)]);
});

test("partitions are replaced, and new files are found by their times", async () => {
  const out = `${BUCKET}/days`;
  const options = { partitionBy: "day", mode: "overwrite", maxRecordsPerFile: 1 };
  await sc
    .parallelize(
      [1, 2, 3].map((day) => ({ day, n: 0 })),
      1,
    )
    .saveAsJsonLines(out, options);
  const modifiedAfter = new Date(Math.max(...(await sc.listFiles(out)).map(({ modified }) => modified)));
  expect(await sc.jsonLines(out, { modifiedAfter }).count()).toBe(0);
  await Bun.sleep(new Date(modifiedAfter.getTime() + 1100));
  const rows = [1, 2].map((n) => ({ day: 1, n }));
  const saved = await sc.parallelize(rows, 1).saveAsJsonLines(out, { ...options, replace: [{ day: 1 }, { day: 2 }] });
  const listed = (await sc.listFiles(out)).map(({ path, size }) => [path, size]);
  expect(listed).toEqual(
    [...saved.files, `${out}/day=3/part-00000-00000.jsonl`].map((path) => [path, saved.bytes / 2]),
  );
  expect(await sc.jsonLines(out, { modifiedAfter }).collect()).toEqual(rows);
});

test("checkpoints go to S3", async () => {
  await sc.setCheckpointDir(`${BUCKET}/checkpoints`);
  const rdd = sc
    .range(0, 4, 1, 2)
    .map((n) => BigInt(n))
    .checkpoint();
  await rdd.count();
  expect((await keysIn(`${BUCKET}/checkpoints`)).filter((key) => key.includes("part-"))).toHaveLength(2);
  expect(await rdd.glom().collect()).toEqual([
    [0n, 1n],
    [2n, 3n],
  ]);
});

describe("failures", () => {
  test("a wrong key, bucket or path is named, and the secret is not", async () => {
    await using wrong = await createContext({ master: "local[1]", conf: { "s3.secretAccessKey": "not-the-secret" } });
    const error = await failure(wrong.textFile(`${BUCKET}/ready`).count());
    expect(error.message).toMatch(/403.*AWS_ACCESS_KEY_ID/);
    expect(Bun.inspect(error)).not.toContain("not-the-secret");
    expect(await messageOf(sc.textFile("s3://absent/x").count())).toContain("NoSuchBucket");
    expect(await messageOf(sc.textFile(`${BUCKET}/absent`).count())).toContain("does not exist");
  });

  test("throttled and broken requests are tried again", async () => {
    const attempts = new Map();
    const proxy = createServer((incoming, outgoing) => {
      const key = `${incoming.method} ${incoming.url} ${incoming.headers.range}`;
      const attempt = (attempts.get(key) ?? 0) + 1;
      attempts.set(key, attempt);
      if (attempt === 1)
        return incoming.resume().on("end", () => outgoing.writeHead(503).end("<Error><Code>SlowDown</Code></Error>"));
      // The request takes effect, but its answer is lost.
      const forward = (reply) =>
        attempt === 2 ? incoming.socket.destroy() : reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
      incoming.pipe(
        request(options.endpoint + incoming.url, { method: incoming.method, headers: incoming.headers }, forward),
      );
    }).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    try {
      const conf = { "s3.endpoint": `http://127.0.0.1:${proxy.address().port}`, "task.maxFailures": 1 };
      await using flaky = await createContext({ master: "local[2]", conf });
      await flaky.range(0, 4, 1, 2).saveAsTextFile(`${BUCKET}/flaky`);
      expect(await flaky.textFile(`${BUCKET}/flaky`).collect()).toEqual(["0", "1", "2", "3"]);
    } finally {
      proxy.close();
    }
  });
});
