import { describe, expect, test } from "bun:test";
import { readSplit } from "@hibana/io/parquet/reader";
import { complete } from "@hibana/io/settle";
import { localStore } from "@hibana/io/stores/local";
import { toValues } from "@hibana/records";
import { couldPass, EACH, emptyMetrics } from "@hibana/task";
import * as fc from "fast-check";
import { parquetWriteBuffer } from "hyparquet-writer";
import { useDuckDb } from "../support/duckdb.ts";
import { useFiles } from "../support/files.ts";

const t = useFiles();
const { query } = await useDuckDb();

/** Runs the reader as a task would, with needs that are given by hand. */
async function read(path, { fields = true, filter, options = {}, store = localStore } = {}) {
  const [file, metrics, records] = [localStore.stat(path), emptyMetrics(), []];
  const skips = (_, describe) => !couldPass(filter, describe);
  function emit(column) {
    records.push(...toValues(column));
    return [];
  }
  const split = { file, store, metrics, readers: new Set(), start: 0, end: file.size, fields: [], options };
  await complete(readSplit({ ...split, needs: { fields, filter }, declareTypes() {}, skips, emit }));
  return { records, bytes: metrics.inputBytes };
}

async function copied(select, options = "ROW_GROUP_SIZE 2048") {
  const path = `${t.folder()}/in.parquet`;
  await query(`SET threads = 1; COPY (${select}) TO '${path}' (${options})`);
  return path;
}

describe("a reader that needs some fields", () => {
  const select = `SELECT i::INT AS n, repeat(md5(i::TEXT), 2) || md5((-i)::TEXT) AS long,
    CASE WHEN i % 3 > 0 THEN {city: 'c' || i % 2, hash: md5(i::TEXT)} END AS user,
    [{price: i::INT, hash: md5(i::TEXT)}, NULL] AS items FROM range(6144) AS v(i)`;
  const users = (user) => [null, user(1), user(2)].map((user) => ({ user }));

  test.each([
    [{}, [{}, {}, {}]],
    [{ absent: true, n: true }, [{ n: 0 }, { n: 1 }, { n: 2 }]],
    [{ user: { city: true } }, users((n) => ({ city: `c${n % 2}` }))],
    [{ user: {} }, users(() => ({}))],
    [{ items: { [EACH]: { price: true } } }, [0, 1, 2].map((price) => ({ items: [{ price }, null] }))],
  ])("gives %j, and fetches little else", async (fields, first) => {
    const path = await copied(select);
    const whole = await read(path);
    const { records, bytes } = await read(path, { fields });
    expect([records.length, records.slice(0, 3)]).toStrictEqual([6144, first]);
    expect(bytes).toBeLessThan(Object.keys(fields).length === 0 ? 1 : whole.bytes / 20);
  });

  test("asks a remote store for a row group's ranges together, and for the next while it decodes", async () => {
    const path = await copied(select);
    const expected = await read(path, { fields: { n: true, items: true } });
    let [open, most] = [0, 0];
    const store = {
      open(file, start) {
        const reader = localStore.open(file, start);
        most = Math.max(most, ++open);
        function close() {
          open--;
          reader.close();
        }
        return { read: async () => reader.read(), close };
      },
    };
    expect(await read(path, { fields: { n: true, items: true }, store })).toEqual({
      ...expected,
      bytes: expect.any(Number),
    });
    expect([open, most]).toEqual([0, 2]);
  });
});

describe("statistics", () => {
  const day = (n) => new Date(n * 86_400_000);
  /** By SQL of the row's number, and the value at a row of the middle group. */
  const columns = {
    small: ["(i - 3000)::INT", 0],
    unsigned: ["(i * 600000)::UINTEGER", 1_800_000_000],
    long: ["i - 3000", 0n],
    price: ["((i - 3000) / 100)::DECIMAL(9,2)", 0],
    wide: ["((i - 3000) / 100)::DECIMAL(30,2)", 0],
    share: ["i / 1000", 3],
    day: ["DATE '1970-01-01' + (i - 3000)::INT", day(0)],
    time: ["make_timestamp((i - 3000) * 1001)", day(0)],
    text: ["'é' || (i + 1000)", "é4000"],
    nested: ["{n: i::INT}", 3000, "n"],
  };
  const select = `SELECT ${Object.entries(columns).map(([name, [sql]]) => `${sql} AS "${name}"`)}, i::INT AS other FROM range(6144) AS v(i)`;

  test.each(Object.keys(columns))("of %s leave one row group of three", async (name) => {
    const [, value, ...inside] = columns[name];
    const filter = { is: "and", of: [">=", "<="].map((is) => ({ is, path: [name, ...inside], value })) };
    const { records } = await read(await copied(select), { filter, fields: { other: true } });
    expect([records.length, records[0].other]).toEqual([2048, 2048]);
  });

  const compare = {
    "<": (a, b) => a < b,
    "<=": (a, b) => a <= b,
    ">": (a, b) => a > b,
    ">=": (a, b) => a >= b,
    oneOf: (a, b) => a === b,
  };
  const text = fc.string({ unit: fc.constantFrom("a", "1", "é", "\uffff", "😀"), maxLength: 20 });
  const kinds = Object.entries({
    double: fc.oneof(fc.double(), fc.constantFrom(NaN, 0, -0, 1)),
    float: fc.float(),
    int32: fc.integer({ min: -3, max: 3 }),
    uint64: fc.bigInt(0n, 2n ** 64n - 1n),
    "decimal(30,2)": fc.integer({ min: -300, max: 300 }).map((n) => n / 100),
    boolean: fc.boolean(),
    string: text,
    date: fc.integer({ min: -2, max: 2 }).map(day),
    timestamp: fc
      .integer({ min: -3000, max: 3000 })
      .map((micros) =>
        new Date(Math.floor(micros / 1000))
          .toISOString()
          .replace("Z", `${String(((micros % 1000) + 1000) % 1000).padStart(3, "0")}Z`),
      ),
  });

  test("never rule out a row that JavaScript's comparison would keep", async () => {
    const anyConstant = fc.oneof(
      ...kinds.map(([, value]) => value),
      fc.constantFrom(null, undefined),
      fc.integer({ min: -3, max: 3 }).map((n) => new Date(n)),
    );
    const cases = fc.constantFrom(...kinds).chain(([type, value]) =>
      fc.record({
        type: fc.constant(type),
        rows: fc.array(fc.option(fc.record({ x: fc.option(value, { freq: 8 }) }), { freq: 12 }), {
          minLength: 1,
          maxLength: 12,
        }),
        tests: fc.array(
          fc.tuple(fc.constantFrom(...Object.keys(compare)), fc.oneof(value, anyConstant), fc.boolean()),
          { minLength: 20, maxLength: 20 },
        ),
      }),
    );
    let skipped = 0;
    const property = fc.asyncProperty(
      cases,
      fc.constantFrom({}, { decimals: "string", timestamps: "string" }),
      async ({ type, rows, tests }, options) => {
        const out = `${t.folder()}/out`;
        await t.sc
          .parallelize(
            rows.map((s) => ({ s, x: s?.x })),
            1,
          )
          .saveAsParquet(out, { schema: { s: { x: type }, x: type } });
        for (const file of [`${out}/part-00000.parquet`, await copied(`FROM '${out}/*.parquet'`)]) {
          const { records } = await read(file, { options });
          for (const [is, value, not] of tests) {
            for (const path of [["x"], ["s", "x"]]) {
              const passes = (record) =>
                compare[is](
                  path.reduce((at, name) => at?.[name], record),
                  value,
                ) !== not;
              const left = (await read(file, { options, filter: { is, path, not, value, values: [value] } })).records;
              expect(left.filter(passes)).toEqual(records.filter(passes));
              skipped += Number(left.length < records.length);
            }
          }
        }
      },
    );
    await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 40), endOnFailure: true });
    expect(skipped).toBeGreaterThan(300);
  });

  describe("are ignored", () => {
    /** The same file, with some of its footer's bytes changed. */
    function edited(type, data, ...edits) {
      const bytes = Buffer.from(parquetWriteBuffer({ columnData: [{ name: "x", type, data }], codec: "UNCOMPRESSED" }));
      const start = bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8);
      const footer = Buffer.from(
        edits.reduce((text, [from, to]) => text.replace(from, to), bytes.toString("latin1", start, bytes.length - 8)),
        "latin1",
      );
      const length = new Uint8Array(Uint32Array.of(footer.length).buffer);
      return t.file("in.parquet", Buffer.concat([bytes.subarray(0, start), footer, length, Buffer.from("PAR1")]));
    }
    const writer = (name) => ["\x09hyparquet", String.fromCharCode(name.length) + name];
    const noOrders = ["\x19\x1c\x1c\0\0\0", "\0"];
    const isSkipped = async (path, value) =>
      (await read(path, { filter: { is: ">", path: ["x"], value }, fields: {} })).records.length === 0;

    test("for text, if the footer states no order", async () => {
      expect(await isSkipped(edited("STRING", ["a", "b"]), "c")).toBe(true);
      expect(await isSkipped(edited("STRING", ["a", "b"], noOrders), "c")).toBe(false);
    });

    test("if they are reversed, or cut within a character", async () => {
      expect(await isSkipped(edited("STRING", ["aaa", "bbb"], ["aaa", "zzz"]), "c")).toBe(false);
      expect(await isSkipped(edited("STRING", ["aaa", "bbb"], ["bbb", "bb\xc3"]), "c")).toBe(false);
    });

    test("for floats, from a writer that let NaN hide values", async () => {
      expect(await isSkipped(edited("DOUBLE", [1, 2], writer("parquet-mr version 1.13.1")), 3)).toBe(true);
      expect(await isSkipped(edited("DOUBLE", [1, 2], writer("parquet-mr version 1.8.3")), 3)).toBe(false);
    });
  });
});

test("a search that statistics cannot narrow fetches only its own column of row groups with no match", async () => {
  const select = `SELECT (i % 2048 * 8 + i // 2048)::INT AS id, repeat(md5(i::TEXT), 8) AS long FROM range(16384) AS v(i)`;
  const path = await copied(select, "ROW_GROUP_SIZE 2048, COMPRESSION zstd");
  const whole = await read(path);
  const { records, bytes } = await read(path, { filter: { is: "oneOf", path: ["id"], values: [8003] } });
  expect(records).toEqual(whole.records.slice(3 * 2048, 4 * 2048));
  expect(records.filter(({ id }) => id === 8003)).toEqual([
    { id: 8003, long: expect.stringMatching(/^(.{32})\1{7}$/) },
  ]);
  expect(bytes).toBeLessThan(whole.bytes / 2);
});
