// A job that gets its input and its engine from hibana.config.ts: cd examples/plugins && bun job.ts
import { createContext } from "hibana";

await using sc = await createContext();
const numbers = sc.source<number>("numbers").cache();
console.log("count and sum:", ...(await Promise.all([numbers.count(), numbers.sum()])));
const sums = numbers.map((n) => [n % 3, n]).reduceByKey((a, b) => a + b);
await sums.map(([key, sum]) => ({ key, sum })).saveAs("logfmt", "lake://sums", { mode: "overwrite" });
const lines = sc.read("logfmt", "lake://sums/part-*.log").map(({ key, sum }) => `${key}: ${sum}`);
console.log((await lines.collect()).sort().join("\n"));
