import { expect, test } from "bun:test";
import { deepStrictEqual } from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { decodeHybrid } from "@hibana/io/parquet/hybrid";
import { unsnappy } from "@hibana/io/parquet/snappy";
import { HEAP } from "@hibana/records";
import { orElse } from "@hibana/runtime";
import * as fc from "fast-check";
import { parquetMetadata, parquetReadObjects } from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { parquetWriteBuffer } from "hyparquet-writer";
import { snappyCompressor, snappyUncompressor } from "hysnappy";
import { useDuckDb } from "../support/duckdb.ts";
import { useFiles } from "../support/files.ts";

const t = useFiles();
const { query } = await useDuckDb();
const runs = (usual) => ({ seed: 1, numRuns: Number(process.env.RUNS ?? usual), endOnFailure: true });

test("runs and packed groups of every width decode to what was encoded, and nothing out of range does", async () => {
  const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(n >> 7)]);
  const littleEndian = (number, bytes) =>
    Array.from({ length: bytes }, (_, i) => Number((number >> BigInt(8 * i)) & 255n));
  const section = fc.record({
    repeats: fc.option(fc.integer({ min: 1, max: 200 })),
    seeds: fc.array(fc.nat(), { minLength: 1, maxLength: 70, size: "max" }),
  });
  const property = fc.property(
    fc.nat(32),
    fc.array(section, { minLength: 1 }),
    fc.nat(7),
    (width, sections, unused) => {
      const [bytes, values] = [[], []];
      for (const { repeats, seeds } of sections) {
        const groups = Math.ceil(seeds.length / 8);
        const own = Array.from(
          { length: repeats ?? groups * 8 },
          (_, i) => seeds[repeats ? 0 : i % seeds.length] % 2 ** width,
        );
        const packed = own.reduceRight((bits, value) => (bits << BigInt(width)) | BigInt(value), 0n);
        if (repeats) bytes.push(...varint(repeats * 2), ...littleEndian(BigInt(own[0]), Math.ceil(width / 8)));
        else bytes.push(...varint(groups * 2 + 1), ...littleEndian(packed, groups * width));
        values.push(...own);
      }
      const wanted = values.slice(0, Math.max(1, values.length - unused));
      const out = new Int32Array(wanted.length);
      const decode = (highest, input = bytes) => decodeHybrid(Uint8Array.from(input), width, highest, out, out.length);
      decode(Math.max(...wanted));
      deepStrictEqual([...out], wanted);
      expect(() => decode(Math.max(...wanted) - 1)).toThrow("out of range");
      if (unused === 0) expect(() => decode(2 ** 31 - 1, bytes.slice(0, -1))).toThrow();
    },
  );
  await fc.assert(property, runs(500));
});

const instant = fc.date({ min: new Date("1700-01-01"), max: new Date("2200-01-01"), noInvalidDate: true });
const decimal = (digits, scale) =>
  fc.integer({ min: 1 - 10 ** digits, max: 10 ** digits - 1 }).map((n) => n / 10 ** scale);
const SCALARS = Object.entries({
  boolean: fc.boolean(),
  int32: fc.integer(),
  uint32: fc.nat(2 ** 32 - 1),
  int64: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
  float: fc.float().filter((x) => !Object.is(x, -0)),
  double: fc.double().filter((x) => !Object.is(x, -0)),
  string: fc.string({ unit: fc.constantFrom("a", "b", "\0", "é", "台", "😀"), maxLength: 90 }),
  binary: fc.uint8Array({ maxLength: 9 }),
  "decimal(9,2)": decimal(9, 2),
  "decimal(18,4)": decimal(15, 4),
  "decimal(38,6)": decimal(15, 6),
  date: fc.integer({ min: -100_000, max: 100_000 }).map((days) => new Date(days * 86_400_000)),
  timestamp: instant,
}).map(([type, value]) => ({ type, value }));

const { column } = fc.letrec((tie) => {
  const nullable = (inner) => inner.map(({ type, value }) => ({ type, value: fc.option(value) }));
  const list = nullable(tie("column")).map(({ type, value }) => ({
    type: [type],
    value: fc.array(value, { maxLength: 4 }),
  }));
  const struct = fc.tuple(nullable(tie("column")), tie("column")).map(([a, b]) => ({
    type: { a: a.type, b: b.type },
    value: fc.record({ a: a.value, b: b.value }, { noNullPrototype: true }),
  }));
  return { column: fc.oneof({ maxDepth: 3 }, { arbitrary: fc.constantFrom(...SCALARS), weight: 5 }, list, struct) };
});

/** Columns of few or many distinct values, with no nulls, some, stretches of them or nothing else. */
const table = fc.record({
  columns: fc.array(
    fc.record({
      column,
      distinct: fc.constantFrom(1, 2, 40, 700),
      nulls: fc.constantFrom(0, 0, 0.01, 0.5, 1),
      stretch: fc.constantFrom(1, 1, 300),
    }),
    { minLength: 3, maxLength: 6 },
  ),
  length: fc.constantFrom(1, 9, 700, 2500),
  seed: fc.nat(),
});

async function rowsOf({ columns, length, seed }) {
  const pending = columns.map(async ({ column: { value }, distinct, nulls, stretch }, index) => {
    const pool = await fc.sample(value, { seed: seed + index, numRuns: Math.min(distinct, length) });
    const dice = await fc.sample(fc.noBias(fc.nat(999_999)), { seed: seed - index, numRuns: length });
    return dice.map((die, row) => (dice[row - (row % stretch)] < nulls * 1e6 ? null : pool[die % pool.length]));
  });
  const lanes = await Promise.all(pending);
  return Array.from({ length }, (_, row) => Object.fromEntries(lanes.map((lane, index) => [`c${index}`, lane[row]])));
}

const duckOptions = fc.record({
  PARQUET_VERSION: fc.constantFrom("V1", "V2"),
  COMPRESSION: fc.constantFrom("uncompressed", "snappy", "zstd", "gzip", "brotli", "lz4_raw"),
  ROW_GROUP_SIZE: fc.constantFrom(2048, 100_000),
  DICTIONARY_SIZE_LIMIT: fc.constantFrom(0, 10, 100_000),
});

/** Bytes as this reader gives them, and null for what the others leave out. */
function plain(value) {
  if (value instanceof Uint8Array) return new Uint8Array(value);
  if (Array.isArray(value)) return value.map(plain);
  if (typeof value !== "object" || value === null || value instanceof Date) return value ?? null;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, plain(field)]));
}

test("any table reads the same here, in the library and in DuckDB, whoever wrote it and however", async () => {
  const property = fc.asyncProperty(table, duckOptions, fc.constantFrom(64, 1000), async (shape, options, pageSize) => {
    const rows = await rowsOf(shape);
    const dir = t.folder();
    const schema = Object.fromEntries(shape.columns.map(({ column }, index) => [`c${index}`, column.type]));
    await t.sc.parallelize(rows, 1).saveAsParquet(`${dir}/ours`, { schema });
    const [ours, ducks, libraries] = [
      `${dir}/ours/part-00000.parquet`,
      `${dir}/duck.parquet`,
      `${dir}/library.parquet`,
    ];
    await query(`COPY (FROM '${ours}') TO '${ducks}' (${Object.entries(options).map((option) => option.join(" "))})`);
    const bufferOf = (path) => new Uint8Array(readFileSync(path)).buffer;
    const columnData = Object.keys(schema).map((name) => ({ name, data: rows.map((row) => row[name]) }));
    const elements = parquetMetadata(bufferOf(ours)).schema;
    writeFileSync(
      libraries,
      new Uint8Array(parquetWriteBuffer({ columnData, schema: elements, pageSize, rowGroupSize: 1500 })),
    );
    for (const path of [ours, ducks, libraries]) {
      deepStrictEqual(await t.sc.parquet(path).collect(), rows);
      deepStrictEqual(
        await t.sc
          .parquet(path)
          .map((row) => row)
          .collect(),
        rows,
      );
    }
    deepStrictEqual(plain(await parquetReadObjects({ file: bufferOf(ducks), compressors, utf8: false })), rows);
    deepStrictEqual(plain(await query(`FROM '${ducks}'`)), rows);
  });
  await fc.assert(property, runs(15));
});

test("text may start with a byte order mark", async () => {
  const [out, rows] = [`${t.folder()}/out`, [{ text: "\ufeffa" }, { text: "\ufeff" }]];
  await t.sc.parallelize(rows, 1).saveAsParquet(out);
  expect(await t.sc.parquet(out).collect()).toEqual(rows);
});

test("Snappy decodes to what the library encoded, and changed input is refused or read as the library reads it", async () => {
  const [compress, uncompress] = [snappyCompressor(), snappyUncompressor()];
  const piece = fc.tuple(
    fc.uint8Array({ minLength: 1, maxLength: 300, size: "max" }),
    fc.integer({ min: 1, max: 300 }),
    fc.nat(40),
  );
  const property = fc.property(fc.array(piece, { minLength: 1 }), fc.nat(), fc.nat(255), (pieces, place, byte) => {
    const bytes = Uint8Array.from(
      pieces.flatMap(([own, length, copies]) =>
        Array(copies + 1)
          .fill([...own.slice(0, length % 7 ? length % 9 : length)])
          .flat(),
      ),
    );
    const packed = compress(bytes);
    deepStrictEqual(unsnappy(packed, bytes.length, HEAP), bytes);
    expect(() => unsnappy(packed.slice(0, -1), bytes.length || 1, HEAP)).toThrow();
    const changed = packed.with(place % packed.length, byte);
    const ours = orElse(() => unsnappy(changed, bytes.length, HEAP), undefined);
    if (ours?.length) deepStrictEqual(ours, uncompress(changed, bytes.length));
  });
  await fc.assert(property, runs(300));
});
