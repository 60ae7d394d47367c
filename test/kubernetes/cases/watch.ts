import { describe, expect, test } from "bun:test";
import { Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import { scoped } from "../../../packages/cluster/test/support.ts";
import { connect } from "../../../packages/cluster-kubernetes/src/api/client.ts";
import { followPods } from "../../../packages/cluster-kubernetes/src/api/follow.ts";
import { until } from "../../cluster/support.ts";
import { ONE_EXECUTOR } from "../namespace.ts";
import { startRelay } from "../relay.ts";
import { rig } from "../rig.ts";

const securityContext = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

/** No scheduler takes it, so it changes only when the test says. */
function stillPod(name) {
  const containers = [{ name, image: "none", securityContext }];
  const spec = { schedulerName: "nobody", serviceAccountName: "user", containers };
  return { apiVersion: "v1", kind: "Pod", metadata: { name, labels: { watched: "yes" } }, spec };
}

describe("the watch", () => {
  test("resumes where it was cut, and lists again once it has expired", async () => {
    using relay = await startRelay(rig.plane.port);
    await using space = await rig.open(relay.server);
    await using scope = scoped();
    const heard = [];
    const api = await scope.run(Effect.provide(connect("k8s://"), Config.layer()));
    await scope.run(
      followPods(api, "watched=yes", {
        listed: (pods) => heard.push(pods.map(({ metadata }) => metadata.name)),
        changed: ({ metadata }, isGone) => isGone || heard.push(metadata.name),
      }),
    );
    await space.apply(stillPod("a"));
    await until(() => heard.length === 2);
    await relay.whileCut(() => space.apply(stillPod("b")));
    await until(() => heard.length === 3);
    await relay.whileCut(async () => {
      await space.remove("pods", "a");
      await space.apply(stillPod("c"));
      await rig.plane.compact();
    });
    await until(() => heard.length === 4);
    await space.apply(stillPod("d"));
    await until(() => heard.length === 5);
    expect(heard).toEqual([[], "a", "b", ["b", "c"], "d"]);
  });

  test("finds that a pod went while it was expired, which is then replaced", async () => {
    using relay = await startRelay(rig.plane.port);
    await using space = await rig.open(relay.server);
    const sc = await space.context(ONE_EXECUTOR);
    await sc.range(0, 1).count();
    const [{ metadata }] = await space.list("pods");
    // Its connection stays open, so that only the new list can tell.
    rig.agent.freeze({ metadata });
    await relay.whileCut(async () => {
      await space.remove("pods", metadata.name, { gracePeriodSeconds: 0 });
      await rig.plane.compact();
    });
    expect(await sc.range(0, 10).sum()).toBe(45);
    expect(sc.heard("ExecutorRemoved")).toMatchObject([{ reason: `its pod ${metadata.name} was deleted` }]);
  });
});
