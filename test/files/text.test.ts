import { describe, expect, test } from "bun:test";
import { appendFileSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { createContext } from "hibana";
import { failure, messageOf, tree, useFiles } from "../support/files.ts";

const t = useFiles();
const numbered = (count) => Array.from({ length: count }, (_, i) => `line ${i} é😀 ${(i * 2654435761) % 1000003}`);

describe("paths", () => {
  const files = {
    "a.log": "a",
    "b.log": "b",
    "c.txt": "c",
    _SUCCESS: "x",
    ".hidden": "x",
    "_tmp/d.log": "x",
    "2024/01/e.log": "e",
    "_k=1/f.log": "f",
    "r[1] (2).txt": "r",
  };
  test.each([
    ["", "efabcr"],
    ["/*.log", "ab"],
    ["/**/*.log", "efab"],
    ["/{a,c}.*", "ac"],
    ["/[!a].???", "bc"],
    ["/20*", "e"],
    ["/*/0?/*.log", "e"],
    ["/r[1] (2).txt", "r"],
    ["/_SUCCESS", "x"],
  ])("%p reads %p", async (pattern, expected) => {
    expect((await t.sc.textFile(t.folder(files) + pattern).collect()).join("")).toBe(expected);
  });

  test("a list keeps its order, and each record can carry its path", async () => {
    const dir = t.folder(files);
    expect(await t.sc.textFile([`${dir}/c.txt`, `file://${dir}/a.log`], { pathField: "from" }).collect()).toEqual([
      { value: "c", from: `${dir}/c.txt` },
      { value: "a", from: `${dir}/a.log` },
    ]);
  });

  test("what cannot be read is named", async () => {
    const dir = t.folder({ "x.xz": "7zXZ" });
    symlinkSync(`${dir}/gone`, `${dir}/link`);
    expect(await failure(t.sc.textFile(`${dir}/absent`).count())).toMatchObject({
      _tag: "FileError",
      path: `${dir}/absent`,
    });
    expect(await messageOf(t.sc.textFile(`${dir}/*.csv`).count())).toContain("matches no files");
    expect(await messageOf(t.sc.textFile(`${dir}/l*`).count())).toContain(`${dir}/link`);
    expect(await messageOf(t.sc.textFile(`${dir}/x.xz`).count())).toContain("does not read");
    expect(await messageOf(t.sc.textFile("ftp://host/x").count())).toContain("No file system serves ftp://");
    expect(await messageOf(t.sc.textFile(dir, { encodng: "latin1" }).count())).toContain('Did you mean "encoding"');
  });

  test("a dataset keeps its records when its file grows, and fails when it is replaced or gone", async () => {
    const path = t.file("log", "a\nb\n");
    const lines = t.sc.textFile(path);
    expect(await lines.count()).toBe(2);
    appendFileSync(path, "c\n");
    expect(await lines.collect()).toEqual(["a", "b"]);
    writeFileSync(`${path}.new`, "other\nlines\n");
    renameSync(`${path}.new`, path);
    expect(await messageOf(lines.count())).toContain("not the file that was listed");
    rmSync(path);
    expect(await messageOf(lines.count())).toContain("s3://");
  });
});

describe("partitions", () => {
  test("a file is cut as Spark cuts it", async () => {
    const path = t.file("in", "123456789\n".repeat(100));
    for (const count of [1, 2, 3, 8]) expect(await t.sc.textFile(path, count).getNumPartitions()).toBe(count);
    expect(
      await t.sc
        .textFile(path, 4)
        .glom()
        .map((lines) => lines.length)
        .collect(),
    ).toEqual([26, 25, 25, 24]);
  });

  test("many small files are packed", async () => {
    const lines = numbered(1000);
    const dir = t.folder(Object.fromEntries(lines.map((line, i) => [String(i).padStart(4, "0"), line])));
    expect(await t.sc.textFile(dir).getNumPartitions()).toBeWithin(32, 40);
    expect(await t.sc.textFile(dir, 600).getNumPartitions()).toBeGreaterThanOrEqual(600);
    expect(await t.sc.textFile(dir).collect()).toEqual(lines);
  });

  test("every split count gives the same lines", async () => {
    const path = t.file("in", "\uFEFFé😀\r\n\r\n\uFEFFb\rc\n\rd");
    for (let count = 1; count <= 24; count++) {
      expect(await t.sc.textFile(path, count).collect()).toEqual(["é😀", "", "\uFEFFb", "c", "", "d"]);
    }
  });
});

describe.each([
  ["gz", "gzip", gzipSync],
  ["zst", "zstd", zstdCompressSync],
])("%s files", (extension, compression, pack) => {
  const lines = numbered(30_000);
  const text = Buffer.from(lines.join("\r\n"));

  test("may have several members, cut anywhere", async () => {
    const members = [text.subarray(0, 9), Buffer.alloc(0), text.subarray(9)].map((piece) => pack(piece));
    expect(await t.sc.textFile(t.file(`in.${extension}`, Buffer.concat(members)), 4).collect()).toEqual(lines);
    expect(await t.sc.textFile(t.file(`in.${extension}`, "")).collect()).toEqual([]);
  });

  test("that are cut short, or have other data behind them, are errors that name the file", async () => {
    const whole = pack(text);
    const cuts = [1, 5, whole.length >> 1, whole.length - 1].map((length) => whole.subarray(0, length));
    const tails = [whole.subarray(0, 1), Buffer.concat([Buffer.alloc(8), whole])].map((tail) =>
      Buffer.concat([whole, tail]),
    );
    for (const bytes of [...cuts, ...tails, text]) {
      const path = t.file(`in.${extension}`, bytes);
      const error = await failure(t.sc.textFile(path).count());
      expect(error.message).toContain(`${path} is truncated, damaged or not ${compression}`);
      expect(error.attempts).toBe(1);
    }
  });

  test("are written, and can be left part-way", async () => {
    const dir = `${t.folder()}/out`;
    await t.sc.parallelize(lines, 2).saveAsTextFile(dir, { compression });
    expect(Object.keys(tree(dir))).toEqual(["_SUCCESS", `part-00000.${extension}`, `part-00001.${extension}`]);
    expect(await t.sc.textFile(dir).take(2)).toEqual(lines.slice(0, 2));
    expect(
      await t.sc
        .textFile(dir)
        .mapPartitions((all) => all)
        .collect(),
    ).toEqual(lines);
  });
});

describe("encodings", () => {
  test("invalid bytes name the line and the option", async () => {
    const path = t.file("in", Buffer.from("one\r\ntwo\rthree\ncaf\xe9\n", "latin1"));
    for (const count of [1, 3, 19]) {
      expect(await messageOf(t.sc.textFile(path, count).count())).toMatch(
        /, line 4: the bytes are not valid utf-8.*"encoding"/,
      );
    }
    expect((await t.sc.textFile(path, { encoding: "latin1", minPartitions: 3 }).collect())[3]).toBe("café");
    expect(await messageOf(t.sc.wholeTextFiles(path).count())).toContain('"encoding"');
  });

  test("UTF-16 is read when it is named", async () => {
    const lines = numbered(5000).map((line) => `${line}\u0a0a`);
    const bytes = Buffer.from(`\uFEFF${lines.join("\r\n")}`, "utf16le");
    expect(await t.sc.textFile(t.file("in", bytes), { encoding: "utf-16le", minPartitions: 3 }).collect()).toEqual(
      lines,
    );
    expect(await messageOf(t.sc.textFile(t.file("in", bytes)).count())).toContain('"encoding"');
    expect(
      await messageOf(t.sc.textFile(t.file("in", bytes.subarray(0, -1)), { encoding: "utf-16le" }).count()),
    ).toContain("not valid");
  });
});

test("whole files keep every byte", async () => {
  const packed = gzipSync("zipped");
  const dir = t.folder({ a: "\uFEFFx\r\n", "b.gz": packed, c: "" });
  const named = async (rdd) => (await rdd.collect()).map(([path, content]) => [basename(path), content]);
  expect(await named(t.sc.wholeTextFiles(dir))).toEqual([
    ["a", "x\r\n"],
    ["b.gz", "zipped"],
    ["c", ""],
  ]);
  expect((await named(t.sc.binaryFiles(dir))).slice(1)).toEqual([
    ["b.gz", new Uint8Array(packed)],
    ["c", new Uint8Array()],
  ]);
});

test("records that are not text keep their content", async () => {
  const dir = `${t.folder()}/out`;
  await t.sc.parallelize([1n, null, ["k", { a: 1 }], new Date(0), new Map([["a", 1]])], 1).saveAsTextFile(dir);
  expect(tree(dir)["part-00000"]).toBe('1\nnull\nk,{"a":1}\n1970-01-01T00:00:00.000Z\n{"a":1}\n');
  expect(await messageOf(t.sc.parallelize(["😀"[0]]).saveAsTextFile(`${dir}2`))).toContain("surrogate");
});

test("a record past its limit names the place and the setting", async () => {
  const conf = { "files.maxLineSize": "1k", "files.maxCsvRecordSize": "32k", "files.maxWholeFileSize": "1k" };
  await using sc = await createContext({ master: "local[1]", conf });
  const long = `a\nb\n${"x".repeat(200_000)}`;
  expect(await messageOf(sc.textFile(t.file("in", long), 3).count())).toMatch(/line 3: .*files.maxLineSize/);
  expect(await messageOf(sc.jsonLines(t.file("in.gz", gzipSync(long)), { onBadRecord: "skip" }).count())).toContain(
    "files.maxLineSize",
  );
  expect(await messageOf(sc.wholeTextFiles(t.file("in.gz", gzipSync(long))).count())).toContain(
    "files.maxWholeFileSize",
  );
  const unclosed = t.file("in.csv", `a,b\n1,2\n3,"4\n${"5,6\n".repeat(50_000)}`);
  expect(await messageOf(sc.csv(unclosed, { minPartitions: 5 }).count())).toMatch(
    /line 3: .*closing quote.*files.maxCsvRecordSize/,
  );
});

describe("compression", () => {
  const bzipped = readFileSync(`${import.meta.dirname}/../fixtures/three-streams.bz2`);

  test("bzip2 may have several streams and blocks, and damage is an error", async () => {
    const lines = Array.from({ length: 40_000 }, (_, n) => `line ${n % 10}`);
    expect(await t.sc.textFile(t.file("in.bz2", bzipped), 4).collect()).toEqual(lines);
    const cuts = [1, 4, bzipped.length >> 1, bzipped.length - 1].map((length) => bzipped.subarray(0, length));
    const flipped = bzipped.map((byte, index) => (index === bzipped.length - 30 ? byte ^ 4 : byte));
    for (const bytes of [...cuts, flipped, Buffer.concat([bzipped, Buffer.from("x")])]) {
      expect(await messageOf(t.sc.textFile(t.file("in.bz2", bytes)).count())).toContain("damaged or not bzip2");
    }
  });

  test("zstd may have a window of 2 GiB", async () => {
    const frame = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 21 << 3, (1 << 3) | 1, 0, 0, 97]);
    expect(await t.sc.textFile(t.file("in.zst", frame)).collect()).toEqual(["a"]);
  });

  test("may be named, in place of the extension", async () => {
    const text = "a\n1\n".padEnd(300, "\n");
    const packed = { gzip: gzipSync(text), zstd: zstdCompressSync(text), none: text };
    for (const [compression, bytes] of Object.entries(packed)) {
      for (const path of [t.file("export", bytes), t.file("in.xz", bytes), t.file("in.bz2", bytes)]) {
        expect(await t.sc.csv(path, { compression, minPartitions: 5 }).collect()).toEqual([{ a: "1" }]);
        expect(await t.sc.wholeTextFiles(path, { compression }).values().collect()).toEqual([text]);
      }
    }
    expect(await t.sc.textFile(t.file("export", bzipped), { compression: "bzip2" }).count()).toBe(40_000);
    expect(await messageOf(t.sc.textFile(t.file("export", packed.gzip)).count())).toContain('"compression"');
  });
});
