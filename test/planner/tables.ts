// Small random tables, in each kind of source that the planner narrows.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { couldPass, demandOf, typeOfValue } from "@hibana/task";

const FLAT = { n: "number", x: "number", s: "string", on: "boolean", part: "string" };
const NESTED = { user: { age: "number", home: { city: "string" } }, items: [{ cost: "number", sku: "string" }] };

export const TABLE_SHAPE = { ...FLAT, ...NESTED, id: "bigint", day: "date" };

export const TABLE_KINDS = {
  rows: TABLE_SHAPE,
  groups: TABLE_SHAPE,
  parquet: TABLE_SHAPE,
  parquetFolders: TABLE_SHAPE,
  json: { ...FLAT, ...NESTED },
  csv: { n: "string", s: "string", part: "string" },
};

/** In the order of their bytes, the last two change places. */
const TEXTS = ["", "3", "a", "ab", "b", "é", "😀", "～"];

export const CONSTANTS = {
  number: ["0", "1", "3", "5", "8", "2.5", "-1", "NaN"],
  string: [...TEXTS, ...TEXTS.slice(-2)].map((text) => JSON.stringify(text)),
  bigint: ["0n", "3n", "6n"],
  boolean: ["true", "false"],
  date: ['new Date("2024-01-02")', 'new Date("2024-01-05")', 'new Date("2024-01-08")'],
};

/** Values lie close together within a group, so that its statistics rule out some filters. */
function groupOf({ below, pick, chance }) {
  const [low, text] = [below(7), chance(0.3) ? TEXTS.length - 2 : below(TEXTS.length - 1)];
  const nulls = pick([0, 0.3]);
  const maybe = (value) => (chance(nulls) ? null : value);
  const near = () => low + below(3);
  const word = () => TEXTS[text + below(2)];
  const part = pick(["a", "b", "ab", null]);
  return Array.from({ length: 9 + below(4) }, () => ({
    n: maybe(near()),
    x: maybe(chance(0.05) ? Number.NaN : near() + 0.5),
    s: maybe(word()),
    on: maybe(low > 3),
    user: maybe({ age: maybe(near()), home: maybe({ city: word(), zip: near() }) }),
    items: maybe(Array.from({ length: 1 + below(3) }, () => ({ cost: below(9), sku: word() }))),
    id: maybe(BigInt(near())),
    day: maybe(new Date(Date.UTC(2024, 0, 1 + near()))),
    part,
  }));
}

const SCHEMA = {
  ...{ n: "int32", x: "double", s: "string", on: "boolean" },
  ...{ user: { age: "int32", home: { city: "string", zip: "int32" } }, items: [{ cost: "int32", sku: "string" }] },
  ...{ id: "int64", day: "timestamp", part: "string" },
};

function writeFolders(dir, groups, extension, textOf) {
  for (const [index, rows] of groups.entries()) {
    const folder = join(dir, `part=${rows[0].part ?? "__HIVE_DEFAULT_PARTITION__"}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${index}.${extension}`), textOf(rows));
  }
}

export async function writeTables(sc, dir, random) {
  const groups = Array.from({ length: 3 }, () => groupOf(random));
  const rows = sc.parallelize(groups, groups.length).flatMap((group) => [...group]);
  await rows.saveAsParquet(join(dir, "parquet"), { schema: SCHEMA });
  await rows.saveAsParquet(join(dir, "parquetFolders"), { schema: SCHEMA, partitionBy: "part" });
  const overrides = random.chance(0.15);
  const line = ({ id, day, part, s, ...row }) =>
    JSON.stringify({ ...row, s: s ?? undefined, part: overrides && random.chance(0.2) ? "b" : undefined });
  writeFolders(join(dir, "json"), groups, "jsonl", (some) => some.map(line).join("\n"));
  const csv = (some) => ["n,s,on", ...some.map(({ n, s, on }) => `${n},"${s}",${on}`)].join("\r\n");
  writeFolders(join(dir, "csv"), groups, "csv", csv);
  return { dir, groups };
}

function only(value, demand) {
  if (demand === true || typeOfValue(value) !== "object" || Array.isArray(value)) return value;
  const fields = Object.entries(value).filter(([name]) => demandOf(demand, name) !== undefined);
  return Object.fromEntries(fields.map(([name, inner]) => [name, only(inner, demandOf(demand, name))]));
}

/** As a file's statistics would be: strings by their bytes, and `NaN` left out. */
function statistics(all) {
  const values = all.filter((value) => value !== null);
  const types = new Set(values.map(typeOfValue));
  if (types.size !== 1 || types.has("undefined")) return types.has("object") ? undefined : { values: all };
  const [type] = types;
  const order = (a, b) => (type === "string" ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : a < b ? -1 : 1);
  const sorted = type === "object" ? [] : values.filter((value) => !Number.isNaN(value)).sort(order);
  return { type, mayBeNull: values.length < all.length, min: sorted[0], max: sorted.at(-1) };
}

/** Gives as little as the needs allow, judging rows one by one or a group at a time. */
function strictSource(groups, isByRow) {
  return {
    partitions: groups,
    compute(rows, _index, needs) {
      const at = (row, path) => path.reduce((value, name) => value?.[name], row);
      const could = (some) => couldPass(needs.filter, (path) => statistics(some.map((row) => at(row, path))));
      const kept = isByRow ? rows.filter((row) => could([row])) : could(rows) ? rows : [];
      return kept.map((row) => only(row, needs.fields));
    },
  };
}

export function readTable(sc, { dir, groups }, kind) {
  if (kind === "rows" || kind === "groups") return sc.source(strictSource(groups, kind === "rows"));
  const path = join(dir, kind);
  return kind === "json" ? sc.jsonLines(path) : kind === "csv" ? sc.csv(path) : sc.parquet(path);
}
