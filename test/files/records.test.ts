import { describe, expect, test } from "bun:test";
import { gzipSync } from "node:zlib";
import { Schema } from "effect";
import * as v from "valibot";
import { z } from "zod";
import { failure, messageOf, roundTripOnDeno, tree, useFiles } from "../support/files.ts";

const t = useFiles();

describe("JSON Lines", () => {
  test("skips blank lines and keeps long integers exact", async () => {
    const path = t.file(
      "in.jsonl",
      '\uFEFF{"id":9007199254740993,"f":0.12345678901234566}\r\n\r\n  \n[-9223372036854775808,9007199254740991]\nnull',
    );
    expect(await t.sc.jsonLines(path).collect()).toEqual([
      { id: 9007199254740993n, f: 0.12345678901234566 },
      [-9223372036854775808n, 9007199254740991],
      null,
    ]);
  });

  test("writes what JSON.stringify would lose", async () => {
    const dir = `${t.folder()}/out`;
    const record = {
      big: 2n ** 60n,
      huge: 1e20,
      map: new Map([["a", new Set([1])]]),
      bytes: Uint8Array.of(1),
      nan: Number.NaN,
      at: new Date(0),
    };
    await t.sc.parallelize([record, undefined], 1).saveAsJsonLines(dir);
    expect(await t.sc.jsonLines(dir).collect()).toEqual([
      { big: 2n ** 60n, huge: 1e20, map: { a: [1] }, bytes: [1], nan: "NaN", at: "1970-01-01T00:00:00.000Z" },
      null,
    ]);
  });

  test("a path never replaces a field", async () => {
    const path = t.file("in.jsonl", '{"file":1}');
    expect(await t.sc.jsonLines(path, { pathField: "from" }).collect()).toEqual([{ file: 1, from: path }]);
    expect(await messageOf(t.sc.jsonLines(path, { pathField: "file" }).count())).toContain('no field "file"');
  });
});

describe("bad records", () => {
  const lines = Array.from({ length: 30_000 }, (_, i) => (i % 10_000 === 9_998 ? `{"n":${i}` : `{"n":${i}}`));
  const content = lines.join("\r\n");
  const badLines = [9_999, 19_999, 29_999];

  test("fail at once, naming the file and line", async () => {
    const path = t.file("in.jsonl", lines.slice(0, 15_000).join("\n"));
    const error = await failure(t.sc.jsonLines(path, { minPartitions: 4 }).count());
    expect(error.message).toContain(`${path}, line 9999: each line must hold one whole JSON value`);
    expect(error).toMatchObject({ attempts: 1, cause: { badRecord: { path, line: 9999, text: '{"n":9998' } } });
  });

  test("are found in fields that the job does not use, in every split", async () => {
    const rowsOf = (rowOf) => Array.from({ length: 60_000 }, (_, n) => rowOf(n, n % 20_000 === 19_998)).join("\r\n");
    const cases = [
      ["jsonLines", rowsOf((n, isBad) => `{"n": ${n}, "unused": "a\\${isBad ? "x" : "n"}"}`), [19_999, 39_999, 59_999]],
      ["csv", `n,unused\n${rowsOf((n, isBad) => `${n},"a\r\nb"${isBad ? "x" : ""}`)}`, [39_998, 79_998, 119_998]],
    ];
    for (const [format, text, expected] of cases) {
      const bad = t.sc.accumulator([], (some, more) => [...some, ...more]);
      const onBadRecord = ({ line }) => bad.add([line]);
      const numbers = t.sc
        .read(format, t.file("in", text), { minPartitions: 3, onBadRecord })
        .map(({ n }) => Number(n));
      expect(await numbers.sum()).toBe((59_999 * 60_000) / 2 - 19_998 - 39_998 - 59_998);
      expect(bad.value.toSorted((a, b) => a - b)).toEqual(expected);
    }
  });

  test("cannot all be skipped", async () => {
    const dir = t.folder({ "a.jsonl": '{"n":1}\n'.repeat(50), "b.jsonl": "", "c.jsonl": '{"m":2}' });
    const read = (schema) => t.sc.jsonLines(dir, { schema, onBadRecord: "skip", minPartitions: 8 });
    const out = t.folder({ "part-00000": "old" });
    const misspelt = z.object({ nn: z.number() });
    const actions = [
      (rdd) => rdd.count(),
      (rdd) => rdd.take(1),
      (rdd) => rdd.coalesce(1).collect(),
      (rdd) => rdd.sortBy(({ nn }) => nn).collect(),
      (rdd) => rdd.repartition(2).saveAsJsonLines(out, { mode: "overwrite" }),
    ];
    for (const action of actions) {
      expect(await messageOf(action(read(misspelt)))).toMatch(/skipped every record.*a\.jsonl: nn: /);
    }
    for (const kept of [read(misspelt).cache(), read(misspelt).repartition(2), read(misspelt).localCheckpoint()]) {
      for (const action of actions) expect(await messageOf(action(kept))).toContain("skipped every record");
    }
    expect(tree(out)).toEqual({ "part-00000": "old" });
    expect(await read(z.object({ m: z.number() })).take(5)).toEqual([{ m: 2 }]);
    expect(await t.sc.jsonLines(t.file("in.jsonl", "\n"), { onBadRecord: "skip" }).count()).toBe(0);
  });

  test("can be skipped, counted or kept", async () => {
    for (const path of [t.file("in.jsonl", content), t.file("in.jsonl.gz", gzipSync(content))]) {
      const read = (onBadRecord) => t.sc.jsonLines(path, { minPartitions: 7, onBadRecord });
      expect(await read("skip").count()).toBe(29_997);
      const bad = t.sc.accumulator(0);
      expect(await read(() => bad.add(1)).count()).toBe(29_997);
      expect(bad.value).toBe(3);
      const kept = await read("keep")
        .filter((record) => "badRecord" in record)
        .collect();
      expect(kept).toMatchObject(badLines.map((line) => ({ badRecord: { path, line, text: lines[line - 1] } })));
    }
  });
});

describe("schemas", () => {
  const least = 1;
  const Amount = Schema.NumberFromString.pipe(
    Schema.greaterThanOrEqualTo(least),
    Schema.filter((n) => n !== 13),
  );
  class Order extends Schema.Class("Order")({ id: Schema.String, amount: Amount }) {}
  const Base = z.object({ id: z.string() });
  const schemas = {
    Effect: Schema.Struct({ id: Schema.String, amount: Amount }),
    "an Effect class": Order,
    Zod: Base.extend({ amount: z.coerce.number().refine((n) => n >= least) }),
    "asynchronous Zod": Base.extend({ amount: z.coerce.number().refine(async (n) => n >= least) }),
    Valibot: v.object({ id: v.string(), amount: v.pipe(v.string(), v.transform(Number), v.minValue(least)) }),
  };

  test.each(Object.keys(schemas))("%s converts and checks each record", async (name) => {
    const schema = schemas[name];
    const path = t.file("in.csv", "id,amount\n007,2.5\n\n008,0\n");
    const good = t.sc.csv(path, { schema, onBadRecord: "skip" }).map(({ id, amount }) => ({ id, amount }));
    expect(await good.collect()).toEqual([{ id: "007", amount: 2.5 }]);
    const error = await failure(t.sc.csv(path, { schema }).count());
    expect(error.message).toContain(`${path}, line 4: amount: `);
    expect(error.attempts).toBe(1);
  });

  test("see folder fields", async () => {
    const dir = t.folder({ "year=2024/a.jsonl": '{"n":1}' });
    const rdd = t.sc.jsonLines(dir, { schema: z.object({ n: z.number(), year: z.coerce.number() }) });
    expect(await rdd.collect()).toEqual([{ n: 1, year: 2024 }]);
  });

  test("encode and check what is saved", async () => {
    const dir = `${t.folder()}/out`;
    const schema = schemas.Effect;
    expect(await messageOf(t.sc.parallelize([{ id: "a", amount: 13 }]).saveAsJsonLines(dir, { schema }))).toContain(
      "amount: ",
    );
    await t.sc.parallelize([{ id: "a", amount: 2 }], 1).saveAsJsonLines(dir, { schema });
    expect(tree(dir)["part-00000.jsonl"]).toBe('{"id":"a","amount":"2"}\n');
  });
});

test("every format makes the round trip on Deno", () => {
  expect(roundTripOnDeno(t.folder())).toBe("ok\n");
});
