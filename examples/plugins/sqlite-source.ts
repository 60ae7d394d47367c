// A source. Each partition is a range of a SQLite table's row ids.
import { DatabaseSync } from "node:sqlite";
import type { Source } from "hibana";

type Range = readonly [first: number, last: number];

export function sqliteTable<Row>(path: string, table: string, partitions: number): Source<Range, Row> {
  const from = `FROM "${table.replaceAll('"', '""')}"`;
  return {
    name: `sqlite ${table}`,
    partitions() {
      using database = new DatabaseSync(path, { readOnly: true });
      const { low, high } = database.prepare(`SELECT min(rowid) low, max(rowid) high ${from}`).get() ?? {};
      const step = Math.ceil((Number(high) - Number(low) + 1) / partitions);
      return Array.from({ length: partitions }, (_, n) => [Number(low) + n * step, Number(low) + (n + 1) * step - 1]);
    },
    *compute([first, last]) {
      using database = new DatabaseSync(path, { readOnly: true });
      const query = database.prepare(`SELECT * ${from} WHERE rowid BETWEEN ? AND ? ORDER BY rowid`);
      for (const row of query.iterate(first, last)) yield { ...row } as Row;
    },
  };
}
