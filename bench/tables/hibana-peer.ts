// Runs the queries on Hibana. Usage: hibana-peer.ts DIR RUNS NAME...
// Settings: PEER_MASTER (local[2]) and PEER_CONF (JSON).
import { createContext } from "hibana";
import { reportRuns } from "../report-runs.ts";
import { firstQueries, furtherQueries } from "./workloads.ts";

await using sc = await createContext({
  master: process.env.PEER_MASTER ?? "local[2]",
  conf: JSON.parse(process.env.PEER_CONF ?? "{}"),
});
const all = { ...firstQueries, ...furtherQueries };
await reportRuns(async (workload, dir) => (await all[workload](sc, dir)).join(" "));
