// Runs workloads on Hibana, and prints one JSON line for each, as spark-peer does.
// Usage: hibana-peer.ts DATA_DIR RUNS WORKLOAD...   Settings: PEER_MASTER (local[2]), PEER_CONF (JSON).
import { createContext } from "hibana";
import { workloads } from "./workloads.ts";

const [dir, runs, ...names] = process.argv.slice(2);
await using sc = await createContext({
  master: process.env.PEER_MASTER ?? "local[2]",
  conf: JSON.parse(process.env.PEER_CONF ?? "{}"),
});

for (const workload of names) {
  const seconds: number[] = [];
  let answer = "";
  for (let run = 0; run < Number(runs); run++) {
    const started = performance.now();
    answer = await workloads[workload](sc, dir);
    seconds.push(Math.round(performance.now() - started) / 1000);
  }
  console.log(JSON.stringify({ workload, answer, seconds }));
}
