import { describe, test } from "bun:test";
import { clusterContract } from "@hibana/testkit";
import { rig } from "../rig.ts";

describe("the cluster contract", () => {
  const apart = {
    topologyKey: "kubernetes.io/hostname",
    labelSelector: { matchLabels: { "hibana/role": "executor" } },
  };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
  const contract = clusterContract({
    start: () => rig.open(),
    stop: (space) => space[Symbol.asyncDispose](),
    connect(space, conf) {
      const template = space.write("pod.yaml", { apiVersion: "v1", kind: "Pod", spec: { affinity } });
      return space.context({ ...conf, "kubernetes.executor.podTemplateFile": template });
    },
    killExecutor: (_, { pid }) => process.kill(pid, "SIGKILL"),
    killMaster: () => rig.plane.restartApiServer(),
    killNode: (_, host) => rig.agent.killNode(host),
    isIdle(space) {
      rig.agent.reviveNodes();
      return space.isEmpty();
    },
  });
  for (const [name, check] of Object.entries(contract)) test(name, check);
});
