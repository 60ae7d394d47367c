import { declareSettings, duration, integer } from "@hibana/core/config/setting";

export const postgresSettings = declareSettings({
  "postgres.maxTasks": integer(16, "The most tasks that are connected to one database at once, over all executors.", 1),
  "postgres.connectTimeout": duration("30s", "How long a connection may take to open."),
});

declare global {
  interface HibanaSettings {
    postgres: typeof postgresSettings;
  }
}
