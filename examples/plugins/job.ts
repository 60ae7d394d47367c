// A job that gets its input and its engine from hibana.config.ts: cd examples/plugins && bun job.ts
import { createContext } from "hibana";

await using sc = await createContext();
const numbers = sc.source<number>("numbers").cache();
console.log("count and sum:", ...(await Promise.all([numbers.count(), numbers.sum()])));
const sums = numbers.map((n) => [n % 3, n]).reduceByKey((a, b) => a + b);
await sums.map(([key, sum]) => `${key}: ${sum}`).saveAsTextFile("lake://sums", { mode: "overwrite" });
console.log((await sc.textFile("lake://sums").collect()).sort().join("\n"));
