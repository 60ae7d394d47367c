// Runs workloads on Hibana. Usage: hibana-peer.ts DATA_DIR RUNS WORKLOAD...
// Settings: PEER_MASTER (local[2]), PEER_CONF (JSON) and PEER_PARTITIONS (8).
import { createContext } from "hibana";
import { pastMemoryWorkloads } from "./past-memory-workloads.ts";
import { reportRuns } from "./report-runs.ts";
import { workloads } from "./workloads.ts";

await using sc = await createContext({
  master: process.env.PEER_MASTER ?? "local[2]",
  conf: JSON.parse(process.env.PEER_CONF ?? "{}"),
});
const all = { ...workloads, ...pastMemoryWorkloads };
await reportRuns((workload, dir) => all[workload](sc, dir));
