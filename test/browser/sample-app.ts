// An application with a skewed stage, a cached dataset and a job that fails. It prints its UI's address, holds one task
// until the file named by its argument exists, and ends when its standard input does.
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { createContext } from "hibana";

const gate = process.argv[2];
await using sc = await createContext({
  master: "local[2]",
  appName: "daily-orders",
  conf: {
    "ui.enabled": true,
    "ui.port": 0,
    "local.executors": 2,
    "scheduler.mode": "FAIR",
    // Or the join's hot key would be no trouble.
    "optimizer.enabled": false,
    "s3.secretAccessKey": "do-not-show-this-key",
  },
});
console.log(sc.uiUrl);

function orderOf(id: number) {
  return { id, customer: id % 2 === 0 ? 0 : id % 5000, cents: (id * 7919) % 20_000 };
}

async function* heldAtTheGate<T>(partition: number, records: Iterable<T>) {
  while (partition === 5 && !existsSync(gate)) await new Promise((resolve) => setTimeout(resolve, 20));
  yield* records;
}

function checked(customer: number, cents: number): number {
  if (customer === 0) console.warn(`customer ${customer} has no account`);
  if (customer === 0) throw new RangeError(`<img src=x onerror="document.title='run'"> is not a customer`);
  return cents;
}

const customers = sc
  .range(0, 5000, 1, 4)
  .map((id) => [id, `region-${id % 7}`])
  .setName("customers")
  .cache();
await customers.count();

const spending = sc
  .range(0, 1_200_000, 1, 12)
  .mapPartitionsWithIndex(heldAtTheGate)
  .map((id) => orderOf(id))
  .map((order) => [order.customer, order.cents])
  .join(customers, 16)
  .map(([id, [cents, region]]) => [[region, id], cents])
  .reduceByKey((a, b) => a + b, 4);
await sc.withPool("reports", () => spending.top(10, ([, cents]) => cents));

const invoices = spending.map(([[, id], cents]) => checked(id, cents));
await invoices.sum().catch(() => console.log("failed"));
await text(process.stdin);
