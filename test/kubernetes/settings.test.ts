import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { hibana, ROOT, temporaryFolder } from "../cluster/support.ts";

// What needs no API server. `npm run test:kubernetes` has the rest.

/** Runs the command with no credentials but these. */
async function withKubeconfig(text, ...args) {
  using folder = temporaryFolder();
  const file = join(folder.path, "config");
  writeFileSync(file, text ?? "");
  return await hibana(args, { HOME: folder.path, KUBECONFIG: text ? file : "", KUBERNETES_SERVICE_HOST: "" });
}

const kubeconfigFor = (server) =>
  JSON.stringify({
    clusters: [{ name: "c", cluster: { server } }],
    users: [{ name: "u", user: { token: "s3cret" } }],
    contexts: [{ name: "staging", context: { cluster: "c", user: "u" } }],
  });

test("credentials go only to the server that the kubeconfig gives them for", async () => {
  let connections = 0;
  const socket = { open: (opened) => opened.end(String(connections++)), data() {} };
  using server = Bun.listen({ hostname: "127.0.0.1", port: 0, socket });
  using other = Bun.listen({ hostname: "127.0.0.1", port: 0, socket });
  const config = kubeconfigFor(`https://127.0.0.1:${server.port}`);
  const refusal = async (master) => (await withKubeconfig(config, "status", "--master", master)).stderr;
  expect(await refusal(`k8s://https://me:s3cret@127.0.0.1:${other.port}`)).toContain('server "https://…@127.0.0.1');
  expect(await refusal("k8s://stagin")).toContain('Did you mean "staging"?');
  expect(await refusal("k8s://")).toContain("has no current context");
  expect(connections).toBe(0);
  expect(await refusal("k8s://staging")).toContain(`no answer from the API server at https://127.0.0.1:${server.port}`);
});

test.each([
  [undefined, "status", "k8s:// needs credentials"],
  ["users: [{ token: s3cret\n  - }", "status", "Cannot read the kubeconfig"],
  [undefined, "worker", "k8s:// needs no master or worker"],
])("with the kubeconfig %j, %s says: %s", async (text, command, words) => {
  const { code, stderr } = await withKubeconfig(text, command, "--master", "k8s://");
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(words) });
  expect(stderr).not.toContain("s3cret");
});

test("`hibana pod` refuses to run elsewhere", async () => {
  expect(await hibana(["pod"])).toMatchObject({ code: 1, stderr: expect.stringContaining("runs only in the pods") });
});

test("the client library loads only once k8s:// is chosen", async () => {
  using folder = temporaryFolder();
  writeFileSync(join(folder.path, "config"), "{}");
  const script = `
    const isLoaded = () => Object.keys(require.cache).some((path) => path.includes("@kubernetes/client-node"));
    const { createContext } = await import("./packages/hibana/src/index.ts");
    await import("./packages/hibana/src/cli/commands.ts");
    await import("./packages/cluster-kubernetes/src/index.ts");
    await (await createContext({ master: "local" })).stop();
    const before = isLoaded();
    await createContext({ master: "k8s://" }).catch(() => {});
    console.log(before, isLoaded());`;
  const env = { ...process.env, KUBECONFIG: join(folder.path, "config"), FORCE_COLOR: "0" };
  const preload = ["--preload", "./packages/closure/src/preload.ts"];
  const child = Bun.spawn([process.execPath, ...preload, "-e", script], { cwd: ROOT, env });
  expect(await child.stdout.text()).toBe("false true\n");
});
