// Adds each customer's country to orders, from an API that is slow, limited and unreliable: bun examples/api-enrichment.ts
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createContext } from "hibana";

// A stand-in for that API. It turns every fifth customer away once, and does not know customer 13.
const asked = new Set<number>();
const server = createServer((request, response) => {
  const id = Number(request.url?.split("/").at(-1));
  const status = id % 5 === 0 && !asked.has(id) ? 503 : id === 13 ? 404 : 200;
  asked.add(id);
  setTimeout(() => response.writeHead(status).end(JSON.stringify({ country: ["BR", "JP", "NG"][id % 3] })), 20);
});
await once(server.listen(0, "127.0.0.1").unref(), "listening");
const api = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

async function countryOf(customer: number, signal: AbortSignal): Promise<string> {
  const response = await fetch(`${api}/customers/${customer}`, { signal });
  if (response.status === 404) return "unknown";
  if (!response.ok) throw new Error(`The API answered ${response.status} for customer ${customer}`);
  return ((await response.json()) as { country: string }).country;
}

await using sc = await createContext();
const orders = sc.range(6000).map((n) => [n % 60, { amount: 10 }]);

// One call for each customer, not for each order. The limits hold for the whole job, however many executors it has.
const countries = orders
  .keys()
  .distinct()
  .mapAsync(async (customer, signal) => [customer, await countryOf(customer, signal)], {
    concurrency: 8,
    ratePerSecond: 200,
    retries: 3,
    timeoutMs: 5000,
  });

const revenue = orders
  .broadcastJoin(countries)
  .map(([, [order, country]]) => [country, order.amount])
  .reduceByKey((a, b) => a + b);
for (const [country, amount] of await revenue.sortByKey().collect()) console.log(country, amount);
