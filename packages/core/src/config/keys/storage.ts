import { decimal, duration, flag, integer, oneOf, size } from "../setting.ts";

export const storageKeys = {
  "memory.storageFraction": decimal(
    0.5,
    "The share of executor.memory in which execution never evicts cached blocks, and the most that shuffle output keeps in memory.",
    0,
    0.9,
  ),
  "memory.offHeap.size": size(undefined, "The most that one executor stores OFF_HEAP. The default is executor.memory."),
  "shuffle.manager": oneOf(["sort", "hash", "consolidated"], "sort", "How map output is laid out."),
  "shuffle.compress": flag(false, "Compress map output with zstd."),
  "shuffle.service.enabled": flag(false, "Put all map output on disk, where it can be served after its executor dies."),
  "shuffle.io.maxRetries": integer(3, "Further tries at fetching map output from an executor that does not answer."),
  "shuffle.io.retryWait": duration("200ms", "The wait before the first of those tries. It doubles each time."),
  "reducer.maxSizeInFlight": size("16m", "How much remote map output one reader fetches ahead.", "1k"),
};
