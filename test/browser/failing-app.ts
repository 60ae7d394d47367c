// An application with long names that gets past a missing input and a flaky task, and then fails.
import { createContext, TaskContext } from "hibana";

await using sc = await createContext({ appName: `quarterly-${"reconciliation-".repeat(8)}report` });

function parse(n: number): unknown {
  if (n === 0 && TaskContext.get()?.attemptNumber === 0) throw new Error("the connection was reset");
  try {
    return JSON.parse(n === 7 ? "{" : "{}");
  } catch (cause) {
    throw new RangeError(`row ${n} is not an order`, { cause });
  }
}

const orders = sc.range(0, 8, 1, 4).cache();
await sc.withJobGroup(`finance/${"emea/".repeat(20)}`, () => orders.count());
await sc.textFile("/no/such/rates.csv").count().catch(console.error);
await orders.map(parse).count();
