import { runPod } from "@hibana/cluster-kubernetes";
import { executorServices } from "../executor-services.ts";
import { exitWith } from "../exit.ts";
import { cli } from "./managers.ts";

/** `hibana pod`, which is what every executor or driver pod runs. */
export function pod(): Promise<never> {
  return exitWith(runPod(executorServices, cli));
}
