// An application that holds a core of the cluster, and says so, until its standard input ends.
import { text } from "node:stream/consumers";
import { createContext } from "hibana";

await using sc = await createContext({
  master: process.argv[2],
  appName: "<b>nightly</b>",
  conf: { "executor.instances": 1, "executor.cores": 1, "yarn.queue": "etl", "mesos.role": "reports" },
});
console.log(await sc.range(10).count());
await text(process.stdin);
