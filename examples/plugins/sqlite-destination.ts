// A destination for saveTo. Each attempt stages its rows in a file of its own, and one transaction publishes the winners'.
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import type { Destination } from "hibana";

type Order = { readonly id: number; readonly item: string };

/** Adds rows to the table `orders`, and gives their number. */
export function sqliteOrders(path: string): Destination<Order, string, number> {
  const staging = `${path}.staging-${randomUUID()}`;
  const discard = (): void => rmSync(staging, { recursive: true, force: true });
  return {
    write(orders, { taskAttemptId }) {
      mkdirSync(staging, { recursive: true });
      const file = `${staging}/${taskAttemptId}`;
      using database = new DatabaseSync(file);
      database.exec("CREATE TABLE orders (id, item); BEGIN");
      const insert = database.prepare("INSERT INTO orders VALUES (?, ?)");
      for (const { id, item } of orders) insert.run(id, item);
      database.exec("COMMIT");
      return file;
    },
    commit(files) {
      using database = new DatabaseSync(path);
      database.exec("BEGIN; CREATE TABLE IF NOT EXISTS orders (id INTEGER, item TEXT)");
      const insert = database.prepare("INSERT INTO orders VALUES (:id, :item)");
      let count = 0;
      for (const file of files) {
        using staged = new DatabaseSync(file);
        for (const row of staged.prepare("SELECT * FROM orders").iterate()) count += Number(insert.run(row).changes);
      }
      database.exec("COMMIT");
      discard();
      return count;
    },
    abort: discard,
  };
}
