import { integer } from "../setting.ts";

export const clusterKeys = {
  "local.executors": integer(1, "Executors in local mode, each with the master's cores and its own pretend host.", 1),
};
