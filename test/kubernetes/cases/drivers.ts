import { describe, expect, test } from "bun:test";
import { connect } from "nats";
import { startNats } from "../../../packages/cluster/test/support.ts";
import { until } from "../../cluster/support.ts";
import { rig } from "../rig.ts";

const ONE_EXECUTOR = ["--num-executors", "1"];

describe("cluster deploy mode", () => {
  test("runs the driver as a pod, with its files, arguments and environment", async () => {
    await using space = await rig.open();
    space.write("double.ts", "export const double = (n: number) => 2 * n;");
    const script = space.script(`
      import { double } from "./double.ts";
      console.log(await sc.range(0, 10).map(double).sum(), process.argv[2], process.env.GREETING);`);
    const id = await space.submit(
      ...ONE_EXECUTOR,
      "--conf",
      "kubernetes.driverEnv.GREETING=s3cret",
      script,
      "$(HOME) x",
    );
    expect(await space.ending(id)).toMatchObject({ kind: "driver", name: "job.ts", state: "finished" });
    expect((await space.cli("logs", id)).stdout).toContain("90 $(HOME) x s3cret\n");
    expect((await space.cli("status")).stdout).toMatch(new RegExp(`^k8s://.*\n\nJOB .*\n${id} +job.ts +succeeded`));
    await until(async () => (await space.list("pods")).length === 1);
    const [pod] = await space.list("pods");
    expect(pod.spec.serviceAccountName).toBe("hibana");
    expect(JSON.stringify([pod, await space.list("jobs")])).not.toContain("s3cret");
  });

  test("the driver's pod owns its executors, and kill removes them all", async () => {
    await using space = await rig.open();
    const script = space.script(
      "await sc.range(0, 1).mapAsync(() => new Promise((end) => setTimeout(end, 1e9))).count();",
    );
    const id = await space.submit(...ONE_EXECUTOR, script);
    await until(async () => (await space.list("pods")).filter(({ status }) => status.phase === "Running").length === 2);
    const driver = (await space.list("pods")).find(({ metadata }) => metadata.labels["hibana/role"] === "driver");
    const [lease] = await space.list("leases");
    expect(lease.metadata.ownerReferences).toMatchObject([{ kind: "Pod", uid: driver.metadata.uid }]);
    expect(await space.status(id)).toMatchObject({ state: "running", cores: 1 });
    expect(await space.cli("kill", id)).toMatchObject({ stdout: `${id} is being killed.\n`, code: 0 });
    await until(space.isEmpty);
    expect(await space.cli("kill", id)).toMatchObject({ stderr: expect.stringContaining(`no ${id}`), code: 1 });
  });

  test("a driver that fails says why, and is not run again", async () => {
    await using space = await rig.open();
    const id = await space.submit(space.write("job.ts", 'console.error("no input");\nprocess.exit(3);'));
    const { state, detail } = await space.ending(id);
    expect(state).toBe("failed");
    expect(detail).toMatch(/exited with code 3, and its log ends:\nno input/);
    expect(await space.list("pods")).toHaveLength(1);
  });

  test("a supervised driver is run again, from code in NATS when it is too large for a Secret", async () => {
    await using space = await rig.open();
    await using nats = await startNats();
    const script = space.largeScript(`
      import { existsSync, writeFileSync } from "node:fs";
      if (existsSync("ran")) console.log("second run", ballast.length);
      else throw writeFileSync("ran", "");`);
    const through = ["--conf", `kubernetes.nats=${nats.server}`, "--conf", `cluster.secret=${nats.secret}`];
    const id = await space.submit("--supervise", ...through, script);
    expect(await space.ending(id)).toMatchObject({ state: "finished" });
    expect((await space.cli("logs", id)).stdout).toContain("second run 2097152");
    expect(await space.list("pods")).toHaveLength(2);
    const client = await connect({ servers: nats.server, token: nats.secret });
    const store = await client.jetstream().views.os("hibana-k8s-code");
    expect(await store.list().finally(() => client.close())).toEqual([]);
  });

  test("an ended driver goes after its retention, and a refused one leaves nothing", async () => {
    await using space = await rig.open();
    const script = space.write("job.ts", "// Nothing to do.");
    await space.submit("--conf", "kubernetes.driver.retention=1s", script);
    const account = "kubernetes.authenticate.driver.serviceAccountName=nobody";
    await expect(space.submit("--conf", account, script)).rejects.toThrow(/Cannot submit.*"nobody" not found/);
    await until(space.isEmpty);
  });
});
