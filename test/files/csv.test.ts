import { describe, expect, test } from "bun:test";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { messageOf, tree, useFiles } from "../support/files.ts";

const t = useFiles();
const read = (content, options) => t.sc.csv(t.file("in.csv", content), options).collect();
const clean = [
  { id: "007", city: "Zürich", note: "" },
  { id: "2", city: "São Paulo", note: 'say "hi"\nagain' },
];
const body = '007,Zürich,\n2,São Paulo,"say ""hi""\nagain"\n';
const csv = `id,city,note\n${body}`;
const endingIn = (ending) => csv.replace(/(?<!"")\n/g, ending);

describe("files as people save them give the clean result", () => {
  test.each(
    Object.entries({
      clean: csv,
      semicolons: csv.replaceAll(",", ";"),
      tabs: csv.replaceAll(",", "\t"),
      bars: csv.replaceAll(",", "|"),
      CRLF: endingIn("\r\n"),
      "lone CR": endingIn("\r"),
      "mixed line ends": csv.replace("\n", "\r\n"),
      "no last line end": csv.slice(0, -1),
      "a BOM before a quote": `\uFEFF"id",city,note\n${body}`,
      "blank rows": `\n,,\nid,city,note\n\n , ,\n${body},,\n\n`,
      "a blank row below the header": `id,city,note\n\n${body}`,
      "a title and a blank row": `Cities 2024\n\n${csv}`,
      "padded titles": `"Cities, 2024";;\nDraft;;\n${csv.replaceAll(",", ";")}`,
      "Excel's sep line": `sep=;\r\n${csv.replaceAll(",", ";")}`,
      "spaces around names": `id , city,note \n${body}`,
      "empty columns at the end": endingIn(",,\n"),
    }),
  )("%s", async (_, content) => {
    expect(await read(content)).toEqual(clean);
    expect(await read(content, { minPartitions: 1000 })).toEqual(clean);
    expect(await t.sc.csv(t.file("in.csv.gz", gzipSync(content))).collect()).toEqual(clean);
  });

  test("with a space after each delimiter", async () => {
    expect(await read("a, b\n1, 2 3\n")).toEqual([{ a: "1", b: "2 3" }]);
    expect(await read("a,b\n1, 2\n")).toEqual([{ a: "1", b: " 2" }]);
  });

  test("in other encodings", async () => {
    expect(await read(Buffer.from(csv, "latin1"), { encoding: "windows-1252" })).toEqual(clean);
    expect(await read(Buffer.from(`\uFEFF${csv.replaceAll(",", "\t")}`, "utf16le"), { encoding: "utf-16le" })).toEqual(
      clean,
    );
  });

  test("with a header, a column order and a delimiter of their own", async () => {
    const dir = t.folder({ "1.csv": "a,b\n1,2\n", "2.csv": "b;a\n4,5;3\n", "3.csv": "a,b\n", "4.csv": "" });
    expect(await t.sc.csv(dir).collect()).toEqual([
      { a: "1", b: "2" },
      { a: "3", b: "4,5" },
    ]);
  });
});

describe("what is ambiguous or wrong gets a message", () => {
  test.each([
    [`Cities\n${csv}`, /line 2: .*"skipLines" to 1/],
    [`Exported,today\n${csv}`, /line 1: the header has 2 fields.*"skipLines"/],
    ["Sales,,2024-01-01\n,,\nid,name,city\n1,a,b\n", /line 1: this row may be a title.*"skipLines" to 2/],
    ["Who,,Where\nid,name,city\n1,a,b\n", /line 1: this row may be a title.*"skipLines" to 1/],
    ["Sales, 2024\n\nid,name\n1,a\n2,b\n", /line 1: this row may be a title.*"skipLines" to 2/],
    ["id,\n0,a\n1,b\n", /line 2: this row may be the header or a record/],
    ["\uFEFFa,b\n1,2\n\uFEFFa,b\n3,4\n", /line 3: the row repeats the header/],
    ["a;b, c\n1;x, y\n", /"," or ";".*"delimiter"/],
    ['a, b\n1, "2"\n', /line 2: a space comes before a quote/],
    ["a,b,a\n1,2,3\n", /two columns named "a"/],
    ['a,b\n"1\n",2\n3\n', /line 4: expected 2 fields, but found 1/],
    ['a,b\n1,2\n"3"x,4\n', /line 3: .*closing quote/],
    ['a,b\n1,2\n3,"4\n5,6\n', /line 3: a quoted field is not closed/],
    ["a,b\n1,2\na,b\n3,4\n", /line 3: the row repeats the header/],
    [Buffer.from(csv.replace("ã", "a"), "latin1"), /line 2: .*"encoding"/],
    [Buffer.from("\uFEFFa,b\n1,2\n", "utf16le"), /"encoding"/],
    ['a,b\n1,"say \\"hi\\", ok"\n', /line 2: a backslash does not escape a quote/],
  ])("%p", async (content, message) => {
    for (const minPartitions of [1, 7]) expect(await messageOf(read(content, { minPartitions }))).toMatch(message);
  });
});

test("options settle the layout", async () => {
  expect(await read(`Cities\n${csv}`, { skipLines: 1 })).toEqual(clean);
  expect(await read("a,,c\nx,y,z\n", { skipLines: 0 })).toEqual([{ a: "x", _c1: "y", c: "z" }]);
  expect(await read(body, { header: ["id", "city", "note"] })).toEqual(clean);
  expect(await read(`\uFEFF${body}`, { header: false })).toEqual(clean.map(Object.values));
  expect(await read("a;b, EUR\n1;2,5\n", { delimiter: ";" })).toEqual([{ a: "1", "b, EUR": "2,5" }]);
});

test.each([
  ["id,tags\n1,a;b;c\n2,d;e;f\n", {}, { id: "1", tags: "a;b;c" }],
  ["id,tags\n1,2;3\n4,5;6\n", {}, { id: "1", tags: "2;3" }],
  ["id;path\n1;a|b\n", {}, { id: "1", path: "a|b" }],
  ["a;b, EUR\nx;1.234,50 €\ny;-2,5\n", {}, { a: "x", "b, EUR": "1.234,50 €" }],
  ["a\tb, kg\nx\t1,5\n", {}, { a: "x", "b, kg": "1,5" }],
  ["1,5;2,5\n3,5;4,5\n", { header: false }, ["1,5", "2,5"]],
  ["x, y;1;z\n", { header: ["a", "b", "c"] }, { a: "x, y", b: "1", c: "z" }],
  ["1,2;3;4\n", { header: ["a", "b"] }, { a: "1", b: "2;3;4" }],
])("two delimiters fit %p under %p, but only one makes sense", async (content, options, first) => {
  expect((await read(content, options))[0]).toEqual(first);
});

describe("quotes", () => {
  const rows = ['1\t"Weird Al', "2\tPlain", '3\tA pipe of 12"', "4\tLast"];
  const literal = rows.map((row) => row.split("\t")).map(([id, text]) => ({ id, text }));
  const tsv = `id\ttext\n${rows.join("\n")}\n`;

  test("that may be text never swallow rows", async () => {
    const contents = [
      tsv,
      tsv.replaceAll("\t", "|"),
      tsv.replace('12"', '12" wide'),
      tsv.replace('12"', "12"),
      tsv.slice(0, -8),
      tsv.replace("2\tPlain", "2"),
      tsv.replace("2\tPlain", "2\tPlain\tand more"),
    ];
    for (const content of [...contents, tsv.replaceAll("\n", "\r\n")]) {
      for (const minPartitions of [1, 9]) {
        expect(await messageOf(read(content, { minPartitions, onBadRecord: "skip" }))).toMatch(/line 2: .*"quote"/);
      }
    }
    expect(await messageOf(t.sc.csv(t.file("in.tsv", 'name\n"Weird Al\n12"\n')).count())).toContain('"quote"');
    expect(await messageOf(read('id\ttitle\n1\t"Heroes" live\n'))).toContain('set "quote" to false');
  });

  test("are text, or are not, as the option says", async () => {
    for (const minPartitions of [1, 9]) expect(await read(tsv, { quote: false, minPartitions })).toEqual(literal);
    expect(await read(tsv, { quote: '"' })).toEqual([
      { id: "1", text: "Weird Al\n2\tPlain\n3\tA pipe of 12" },
      literal[3],
    ]);
    expect(await read("'a,b',c\n'it''s',\"\n", { quote: "'" })).toEqual([{ "a,b": "it's", c: '"' }]);
    expect(await messageOf(read(tsv, { quote: "|", delimiter: "|" }))).toContain("must differ");
  });

  test("may be escaped as Spark does it, wherever splits fall", async () => {
    const text = fc.string({ unit: fc.constantFrom("a", "é", '"', "\\", ",", "\n"), maxLength: 5 });
    const written = (value) => (/[",\n]|^$/.test(value) ? `"${value.replace(/["\\]/g, "\\$&")}"` : value);
    const property = fc.asyncProperty(fc.array(fc.tuple(text, text)), async (table) => {
      const content = `x,y\n${table.map((cells) => `${cells.map(written)}\n`).join("")}`;
      for (const minPartitions of [1, 7, 1000]) {
        expect(await read(content, { escape: "\\", minPartitions })).toEqual(table.map(([x, y]) => ({ x, y })));
      }
    });
    await fc.assert(property, { seed: 8, numRuns: 30 });
  });
});

test("a part that is only named like one of 0.1.0 keeps the apostrophes that no quotes enclose", async () => {
  const dir = t.folder({ _SUCCESS: "", "part-00000.csv": `'-id,v\n${`1,'@home'\n2,"'@ada"\n3,\n`.repeat(9000)}` });
  const counts = (rdd) => rdd.map(({ v }) => v).countByValue();
  expect(await t.sc.csv(dir).first()).toEqual({ "'-id": "1", v: "'@home'" });
  expect(Object.fromEntries(await counts(t.sc.csv(dir)))).toEqual({ "'@home'": 9000, "@ada": 9000, "": 9000 });
  expect((await counts(t.sc.csv(dir, { escapeFormulas: true }))).get("@home'")).toBe(9000);
});

test("odd names and stray quotes are data", async () => {
  const [record] = await read(',__proto__,"a""`}b"\n0,5" nail,x\n');
  expect(Object.entries(record)).toEqual([
    ["_c0", "0"],
    ["__proto__", '5" nail'],
    ['a"`}b', "x"],
  ]);
});

const cell = fc.string({
  unit: fc.constantFrom("a", "é", "😀", '"', ",", ";", "\n", "\r", " ", "'", "=", "-", "1"),
  maxLength: 4,
});

test("records do not depend on where splits fall", async () => {
  const row = fc.tuple(fc.tuple(cell, cell), fc.boolean(), fc.constantFrom("\n", "\r\n", "\r"));
  const property = fc.asyncProperty(
    fc.array(row, { maxLength: 6 }),
    fc.constantFrom("", "\uFEFF"),
    async (table, bom) => {
      const written = (text, always) =>
        always || /^[" ]|^$|[,\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
      const content = `${bom}x,y\r\n${table.map(([cells, always, end]) => cells.map((text) => written(text, always)) + end).join("")}`;
      const path = t.file("in.csv", content);
      const size = Buffer.byteLength(content);
      const counts = new Set(Array.from({ length: size }, (_, index) => Math.floor(size / (index + 1))));
      for (const minPartitions of counts) {
        const records = await t.sc.csv(path, { minPartitions, delimiter: ",", escapeFormulas: false }).collect();
        expect(records).toEqual(table.map(([[x, y]]) => ({ x, y })));
      }
    },
  );
  await fc.assert(property, { seed: 8, numRuns: 40 });
});

test("a large file whose quoted fields look like records is still read in parallel", async () => {
  const records = Array.from({ length: 40 }, (_, i) => ({ id: String(i), text: "1,2\n".repeat(i * 500) }));
  const rdd = t.sc.csv(t.file("in.csv", `id,text\n${records.map(({ id, text }) => `${id},"${text}"\n`).join("")}`), {
    minPartitions: 50,
  });
  expect(await rdd.collect()).toEqual(records);
  expect(
    await rdd
      .glom()
      .filter((part) => part.length > 0)
      .count(),
  ).toBeGreaterThan(25);
});

describe("saving", () => {
  test("any text comes back as it was", async () => {
    const table = fc.tuple(
      fc.uniqueArray(cell.filter(Boolean), { minLength: 1, maxLength: 3 }),
      fc.array(fc.tuple(cell, cell, cell)),
    );
    const property = fc.asyncProperty(table, fc.constantFrom(",", ";", "\t"), async ([names, cells], delimiter) => {
      const records = [...cells, names].map((row) => Object.fromEntries(names.map((name, i) => [name, row[i]])));
      const dir = `${t.folder()}/out`;
      await t.sc.parallelize(records, 2).saveAsCsv(dir, { delimiter });
      expect(await t.sc.csv(dir).collect()).toEqual(records);
    });
    await fc.assert(property, { seed: 8, numRuns: 150 });
  });

  test("only what a spreadsheet would run is put behind an apostrophe", async () => {
    const dir = `${t.folder()}/out`;
    const runnable = [
      ...["=1+1", "=", "\t=1", " \r=1", "＝1", "'=1", "@SUM(1)", "+SUM (1,2)", '-HYPERLINK ( "x")', "-1+LOG10(2)"],
      ...["+A1", "- $b$2", "-2*A:A", "+Sheet1!A1", "+'my sheet'!A1", "-2+3+cmd|' /C calc'!A0", "@cmd | x ! A0"],
    ];
    const ordinary = [
      "+44 20 7946 0000",
      "+1 (555) 010-0000 x12",
      "+49(0)30",
      "@ada",
      "@ada (Lovelace) hi! Bye",
      "-1,50",
    ];
    ordinary.push("-5", "-5e3", "-", "- buy milk (2l)", "+05:30", "-20°C", "'@home'", "'tis", "\tx", "a=b()");
    const records = [...runnable, ...ordinary].map((text) => ({ "=name": text }));
    await t.sc.parallelize(records, 1).saveAsCsv(dir);
    expect(await t.sc.csv(dir).collect()).toEqual(records);
    const copy = t.file("copy.csv", tree(dir)["part-00000.csv"]);
    const stored = [...runnable.map((text) => `'${text}`), ...ordinary];
    expect(await t.sc.csv(copy).collect()).toEqual(stored.map((text) => ({ "'=name": text })));
    expect(await t.sc.csv(copy, { escapeFormulas: true }).first()).toEqual(records[0]);
    expect(await t.sc.csv(dir, { escapeFormulas: false }).first()).toEqual({ "'=name": "'=1+1" });
  });

  test("numbers and nulls have no quotes", async () => {
    const dir = `${t.folder()}/out`;
    await t.sc.parallelize([["-5", -5, null, 1n]], 1).saveAsCsv(dir);
    expect(tree(dir)["part-00000.csv"]).toBe('"-5",-5,,1\n');
  });

  test.each([{}, { compression: "gzip", delimiter: ";" }, { header: false, escapeFormulas: false }])(
    "all parts have all the records' columns, however those are partitioned, under %p",
    async (options) => {
      const records = [{ a: "" }, { b: 'x,"y"\r\n', a: null }, { c: "=1", a: "'-" }, { b: "é" }];
      const textOf = async (rdd, more) => {
        const out = `${t.folder()}/out`;
        await rdd.saveAsCsv(out, { ...options, ...more });
        return t.sc.wholeTextFiles(out).values().collect();
      };
      const whole = records.map((record) => ({ a: null, b: null, c: null, ...record }));
      for (const parts of [1, 2, 4]) {
        expect(await textOf(t.sc.parallelize(records, parts))).toEqual(await textOf(t.sc.parallelize(whole, parts)));
      }
    },
  );

  test("an empty dataset keeps a given header", async () => {
    const out = `${t.folder()}/out`;
    await t.sc.parallelize([], 2).saveAsCsv(out, { header: ["a", "b"] });
    expect(tree(out)).toEqual({ _SUCCESS: expect.any(String), "part-00000.csv": "a,b\n" });
  });

  test.each([
    [[{ a: 1, b: 2 }], { header: ["a"] }, 'field "b", which the "header" option lacks'],
    [[{ a: 1 }], { partitionBy: "a" }, "needs a column"],
    [[{ a: 1 }, [1]], {}, "all objects or all arrays"],
  ])("%p under %p is refused", async (records, options, message) => {
    expect(await messageOf(t.sc.parallelize(records, 2).saveAsCsv(`${t.folder()}/out`, options))).toContain(message);
  });

  test("no field is dropped", async () => {
    const dir = `${t.folder()}/out`;
    const rdd = t.sc.parallelize([{ a: 1 }, { b: [2], a: new Date(0) }], 1);
    await rdd.saveAsCsv(dir);
    expect(tree(dir)["part-00000.csv"]).toBe("a,b\n1,\n1970-01-01T00:00:00.000Z,[2]\n");
  });
});
