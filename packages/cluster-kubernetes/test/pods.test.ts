import { describe, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import { scoped, temporaryFolder } from "../../cluster/test/support.ts";
import { describePod } from "../src/pod/spec.ts";
import { stateOf } from "../src/pod/state.ts";

describe("a pod's template", () => {
  const plan = { role: "executor", id: "app-1", name: "job", cores: 1, memoryBytes: 2 ** 30, env: { A: "set" } };
  async function describeWith(template, conf = {}) {
    using folder = temporaryFolder();
    writeFileSync(join(folder.path, "pod.yaml"), template);
    const config = Config.layer({
      master: "k8s://",
      "kubernetes.executor.podTemplateFile": join(folder.path, "pod.yaml"),
      ...conf,
    });
    return await scoped().run(Effect.provide(describePod(plan), config));
  }

  test("is kept, but for what Hibana or a setting decides", async () => {
    const { metadata, spec } = await describeWith(
      `
      apiVersion: v1
      kind: Pod
      metadata: { name: mine, labels: { team: a, tier: b, hibana/id: forged } }
      spec:
        restartPolicy: Always
        tolerations: [{ key: spot }]
        volumes: [{ name: disk, emptyDir: { sizeLimit: 1Ti } }]
        containers:
          - name: any
            image: from-template
            env: [{ name: A, value: template }, { name: B, value: template }]
            resources: { limits: { nvidia.com/gpu: "1", memory: 1Mi } }
            volumeMounts: [{ name: disk, mountPath: /tmp }]
          - { name: sidecar, image: other }`,
      { "kubernetes.executor.label.tier": "c", "kubernetes.container.image.pullSecrets": "one, two" },
    );
    expect(metadata.name).toBeUndefined();
    expect(metadata.labels).toMatchObject({ team: "a", tier: "c", "hibana/id": "app-1" });
    expect(spec).toMatchObject({
      restartPolicy: "Never",
      tolerations: [{ key: "spot" }],
      imagePullSecrets: [{ name: "one" }, { name: "two" }],
      containers: [{ name: "hibana", image: "from-template" }, { name: "sidecar" }],
    });
    const [{ env, resources, volumeMounts }] = spec.containers;
    expect(env.slice(0, 2).map(({ value }) => value)).toEqual([undefined, "template"]);
    expect(resources.limits).toEqual({ "nvidia.com/gpu": "1", memory: "1690Mi" });
    expect(volumeMounts.filter(({ mountPath }) => mountPath === "/tmp")).toMatchObject([{ name: "disk" }]);
  });

  test.each([
    ["{ apiVersion: v1, kind: Service }", "must hold one object, of kind Pod"],
    ["", "must hold one object, of kind Pod"],
    ["kind: [", 'Cannot use "kubernetes.executor.podTemplateFile"'],
    ["{ apiVersion: v1, kind: Pod }", 'Set "kubernetes.container.image"'],
  ])("is refused when it is %j", async (template, words) => {
    await expect(describeWith(template)).rejects.toThrow(words);
  });
});

describe("a pod that has ended", () => {
  const terminated = (exitCode, reason = "Error") => [{ name: "hibana", state: { terminated: { exitCode, reason } } }];
  const killed = { phase: "Failed", containerStatuses: terminated(137) };
  const preempted = { type: "DisruptionTarget", status: "True", reason: "PreemptionByScheduler" };

  test.each([
    ["failed", "exited with code 137", killed],
    ["failed", "OOMKilled", { containerStatuses: terminated(137, "OOMKilled") }],
    ["failed", "exceeds", { ...killed, reason: "Evicted", message: 'Usage of EmptyDir volume "a" exceeds the limit' }],
    ["failed", "init container", { phase: "Failed", initContainerStatuses: terminated(1) }],
    ["stopped", "low on", { ...killed, reason: "Evicted", message: "The node was low on resource: memory." }],
    ["stopped", "PreemptionByScheduler", { ...killed, conditions: [preempted] }],
    ["stopped", "OutOfcpu", { phase: "Failed", reason: "OutOfcpu" }],
    ["stopped", "cancelled task", { containerStatuses: terminated(75) }],
    ["finished", "finished", { phase: "Running", containerStatuses: terminated(0, "Completed") }],
  ])("has %s when it says %s", (outcome, words, status) => {
    const { exit } = stateOf({ metadata: { name: "p" }, status }, "executor");
    expect(exit).toEqual({ outcome, reason: expect.stringContaining(words) });
  });

  test("is not to blame when it was deleted, and has not ended while it drains", () => {
    const metadata = { name: "p", deletionTimestamp: "2027-01-01T00:00:00Z" };
    expect(stateOf({ metadata, status: killed }, "executor").exit.outcome).toBe("stopped");
    const draining = stateOf({ metadata, status: { phase: "Running", conditions: [preempted] } }, "executor");
    expect(draining).toMatchObject({ isLeaving: true, exit: undefined });
  });
});
