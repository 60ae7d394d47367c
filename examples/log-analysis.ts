// Summarises web server logs in the Common or Combined Log Format: bun examples/log-analysis.ts "logs/access*.log*"
import { fileURLToPath } from "node:url";
import { createContext } from "hibana";

const paths =
  process.argv.length > 2 ? process.argv.slice(2) : fileURLToPath(new URL("data/access.txt", import.meta.url));
const LINE = /^(\S+) \S+ \S+ \[[^\]]+\] "[A-Z]+ ([^?\s]+)[^"]*" (\d{3}) (\d+|-)/;

await using sc = await createContext();
const unreadable = sc.accumulator(0);

// Several actions read the requests, and the cache lets them parse the files once.
const requests = sc
  .textFile(paths)
  .flatMap((line) => {
    const match = LINE.exec(line);
    if (!match) unreadable.add(1);
    return match ? [{ client: match[1], path: match[2], status: Number(match[3]), bytes: Number(match[4]) || 0 }] : [];
  })
  .cache();

const clients = requests.map(({ client }) => client).distinct();
console.log(`${await requests.count()} requests from ${await clients.count()} clients, ${unreadable.value} unreadable`);

const statuses = await requests.map(({ status }) => status).countByValue();
for (const [status, count] of [...statuses].sort()) console.log(`status ${status}: ${count}`);

const heaviest = await requests
  .map(({ path, bytes }) => [path, bytes])
  .reduceByKey((a, b) => a + b)
  .top(3, ([, bytes]) => bytes);
for (const [path, bytes] of heaviest) console.log(`${bytes} bytes: ${path}`);
