export const MANAGERS = ["standalone", "yarn", "mesos"];

const CONF = {
  "master.ui.port": 0,
  "yarn.capacity.prod": 80,
  "yarn.capacity.prod.etl": 50,
  "yarn.capacity.prod.web": 50,
  "yarn.capacity.dev": 20,
  "yarn.maximumCapacity.dev": 50,
  "mesos.weight.reports": 3,
};

/** The words that start a cluster of two workers for `tenant.ts`. */
export function clusterUp(manager: string): string[] {
  const conf = Object.entries(CONF).flatMap(([key, value]) => ["--conf", `${key}=${value}`]);
  return ["cluster", "up", "--manager", manager, "--workers", "2", "--cores", "2", "--memory", "4g", ...conf];
}
