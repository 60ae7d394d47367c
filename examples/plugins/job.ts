// An ordinary job, which hibana.config.ts gives another engine: cd examples/plugins && bun job.ts
import { createContext } from "hibana";

await using sc = await createContext();
const numbers = sc.range(0, 1000, 1, 4).cache();
const sums = numbers.map((n) => [n % 3, n]).reduceByKey((a, b) => a + b);
await sums.map(([key, sum]) => `${key}: ${sum}`).saveAsTextFile("lake://sums", { mode: "overwrite" });
console.log((await sc.textFile("lake://sums").collect()).sort().join("\n"));
console.log("count:", await numbers.count());
