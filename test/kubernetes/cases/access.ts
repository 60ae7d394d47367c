import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { manifest } from "../namespace.ts";
import { rig } from "../rig.ts";

const NO_EXECUTORS = { "dynamicAllocation.enabled": true };

describe("access", () => {
  test("the server's URL, a client certificate and a credential program all work", async () => {
    await using space = await rig.open();
    const status = { token: await rig.plane.tokenOf(space.name, "user") };
    const apiVersion = "client.authentication.k8s.io/v1";
    const exec = { apiVersion, command: "cat", args: [space.write("login.json", { apiVersion, status })] };
    await space.context(NO_EXECUTORS, `k8s://${rig.plane.server}`);
    for (const user of [rig.plane.adminUser, { exec }]) {
      process.env.KUBECONFIG = rig.plane.writeKubeconfig(user, "default");
      await space.context({ ...NO_EXECUTORS, "kubernetes.namespace": space.name }, "k8s://");
    }
    expect(await space.list("leases")).toHaveLength(3);
  });

  test("the shipped roles reach no other namespace, and a refusal points to them", async () => {
    await using space = await rig.open();
    await expect(space.context({ "kubernetes.namespace": "default" })).rejects.toThrow(
      /cannot create resource "leases".*deploy\/rbac\.yaml/,
    );
  });

  test("a driver's account can neither read Secrets nor submit drivers", async () => {
    await using space = await rig.open();
    const may = async (verb, resource, group = "") => {
      const resourceAttributes = { namespace: space.name, verb, resource, group };
      const spec = { user: `system:serviceaccount:${space.name}:hibana`, resourceAttributes };
      return (await rig.plane.api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status
        .allowed;
    };
    const asked = [
      may("create", "secrets"),
      may("get", "secrets"),
      may("list", "secrets"),
      may("create", "jobs", "batch"),
    ];
    expect(await Promise.all(asked)).toEqual([true, false, false, false]);
  });

  test("a bad token is explained, and a server that the kubeconfig does not trust gets no request", async () => {
    await using space = await rig.open();
    const config = JSON.parse(readFileSync(process.env.KUBECONFIG, "utf8"));
    config.clusters[0].cluster["certificate-authority"] = rig.plane.adminUser["client-certificate"];
    process.env.KUBECONFIG = space.write("distrustful", config);
    await expect(space.context()).rejects.toThrow(/Cannot start on Kubernetes: .*certificate/);
    process.env.KUBECONFIG = rig.plane.writeKubeconfig({ token: "expired" }, space.name);
    await expect(space.context()).rejects.toThrow("did not accept the kubeconfig's credentials");
    expect(await space.isEmpty()).toBe(true);
  });

  test("the server takes the NATS manifest, and its pod under the restricted profile", async () => {
    await using space = await rig.open();
    const objects = manifest("nats.yaml");
    for (const object of objects) await space.apply(object);
    const { metadata, spec } = objects.find(({ kind }) => kind === "StatefulSet").spec.template;
    const volumes = [...spec.volumes, { name: "data", emptyDir: {} }];
    const pod = { metadata: { ...metadata, name: "nats" }, spec: { ...spec, volumes, serviceAccountName: "user" } };
    expect(await rig.plane.api("POST", `${space.pathOf("pods")}?dryRun=All`, pod)).toMatchObject({ kind: "Pod" });
  });
});
