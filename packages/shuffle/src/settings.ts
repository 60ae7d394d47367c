import { declareSettings, duration, flag, integer, oneOf, size } from "@hibana/core/config/setting";

export const shuffleSettings = declareSettings({
  "shuffle.manager": oneOf(["sort", "hash", "consolidated"], "sort", "How map output is laid out."),
  "shuffle.compress": flag(false, "Compress map output with zstd."),
  "shuffle.io.maxRetries": integer(3, "Further tries at fetching map output from an executor that does not answer."),
  "shuffle.io.retryWait": duration("200ms", "The wait before the first of those tries. It doubles each time."),
  "reducer.maxSizeInFlight": size("16m", "How much remote map output one reader fetches ahead.", "1k"),
});

declare global {
  interface HibanaSettings {
    shuffle: typeof shuffleSettings;
  }
}
