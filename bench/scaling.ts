// Shows how time grows with ten times the data, ten times the partitions and half the threads, in one memory budget.
// Usage: bun bench/scaling.ts [WORKLOAD...]
import { DATA_WORKLOADS, hibanaOnBun, inputs, measure, printHeader, printRow } from "./peers.ts";

const PEER_CONF = '{"executor.memory":"4g"}';
const [small, large] = [inputs("1", "1"), inputs("10", "1")];

printHeader(["Workload", "Seconds", "10 times the data", "Its peak (MB)", "10 times the partitions", "One thread"]);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : DATA_WORKLOADS) {
  const run = (dir: string, runs: number, env = {}) =>
    measure({ ...hibanaOnBun, env: { PEER_CONF, ...env } }, dir, runs, name);
  const base = await run(small, 3);
  const [moreData, morePartitions, oneThread] = [
    await run(large, 2),
    await run(small, 3, { PEER_PARTITIONS: "80" }),
    await run(small, 3, { PEER_MASTER: "local[1]" }),
  ];
  const times = ({ seconds }: typeof base): string => `×${(seconds / base.seconds).toFixed(2)}`;
  printRow([
    name,
    base.seconds.toFixed(2),
    times(moreData),
    moreData.megabytes,
    times(morePartitions),
    times(oneThread),
  ]);
}
