import { type Connection, quoteName, quoteText } from "../connection.ts";
import type { Column } from "../types.ts";

// Cuts a table or a query into conditions, of which every row meets exactly one.

/** A table whose rows have places, with its partitions and children. */
export interface Storage {
  readonly bytes: number;
  readonly pages: number;
  /** The most that any one of them has. */
  readonly longest: number;
}

const STORAGE = `WITH RECURSIVE family (oid) AS (
    SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
  ), sized AS (
    SELECT relkind, pg_relation_size(oid)::float8 AS bytes, current_setting('block_size')::int AS page
    FROM family JOIN pg_class USING (oid)
  )
  SELECT sum(bytes) AS bytes, sum(bytes / page) AS pages, max(bytes / page) AS longest
  FROM sized HAVING bool_and(relkind IN ('r', 'p', 'm'))`;

/** Nothing for a view or a foreign table. */
export async function storageOf(connection: Connection, table: number): Promise<Storage | undefined> {
  return (await connection.rows<Storage>(STORAGE, [table]))[0];
}

const MIN_PARTITION_BYTES = 4 << 20;
const MAX_PARTITION_BYTES = 128 << 20;

export function partitionsFor({ bytes }: Storage, parallelism: number): number {
  return Math.max(
    1,
    Math.ceil(bytes / MAX_PARTITION_BYTES),
    Math.min(parallelism, Math.floor(bytes / MIN_PARTITION_BYTES)),
  );
}

/** The rows before a cut, and the rest. */
type Cut = readonly [before: string, after: string];

function between(cuts: readonly Cut[]): string[] {
  return [...cuts, undefined].map((cut, index) => `${cuts[index - 1]?.[1] ?? "true"} AND ${cut?.[0] ?? "true"}`);
}

function cutAtPlace(place: string): Cut {
  return [`ctid < ${quoteText(place)}`, `ctid >= ${quoteText(place)}`];
}

/** Ranges of pages, which need no index and no look at the rows. */
export function byPages({ longest }: Storage, count: number): string[] {
  return between(
    Array.from({ length: count - 1 }, (_, index) => cutAtPlace(`(${Math.ceil(((index + 1) * longest) / count)},0)`)),
  );
}

const SAMPLED_PAGES_PER_PARTITION = 200;

/**
 * Ranges of a column that hold equally many rows, nulls first. In a stored table a row's place breaks ties, so that
 * even one frequent value is spread.
 */
export async function byColumn(
  connection: Connection,
  from: string,
  { name, type }: Column,
  count: number,
  storage: Storage | undefined,
): Promise<string[]> {
  // Such a value is "null" if its fields are, and yet compares with others.
  if (type.kind === "composite")
    throw new Error(`the column "${name}" is a composite, and cannot be a partitionColumn.`);
  if (count === 1) return ["true"];
  const key = quoteName(name);
  const percent = storage && Math.min(100, (100 * SAMPLED_PAGES_PER_PARTITION * count) / storage.pages);
  const sample = storage ? `ctid FROM ${from} TABLESAMPLE SYSTEM (${percent}) REPEATABLE (0)` : `0 FROM ${from}`;
  const firsts = await connection.rows<{ value: string | null; place: string }>(
    `SELECT key::text AS value, place::text FROM (
      SELECT *, row_number() OVER sorted AS number, count(*) OVER () AS total
      FROM (SELECT ${key}, ${sample}) AS sample (key, place) WINDOW sorted AS (ORDER BY key NULLS FIRST, place)
    ) AS ranked WHERE number > 1 AND (number - 1) * $1 / total > (number - 2) * $1 / total ORDER BY number`,
    [count],
  );
  const cuts = firsts.map(({ value, place }): Cut => {
    const [earlier, later] = storage ? cutAtPlace(place) : ["false", "true"];
    if (value === null) return [`(${key} IS NULL AND ${earlier})`, `(${key} IS NOT NULL OR ${later})`];
    const bound = quoteText(value);
    return [
      `(${key} IS NULL OR ${key} <= ${bound} AND (${key} < ${bound} OR ${earlier}))`,
      `${key} >= ${bound} AND (${key} > ${bound} OR ${later})`,
    ];
  });
  return [...between(cuts), ...new Array<string>(count - 1 - cuts.length).fill("false")];
}
