import { afterEach, describe, expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import { scoped, temporaryFolder } from "../../cluster/test/support.ts";
import { connect } from "../src/api/client.ts";
import { describePod } from "../src/pod/spec.ts";

// What kubectl does with the same files and answers.

const { KUBECONFIG = "" } = process.env;
afterEach(() => Object.assign(process.env, { KUBECONFIG }));

const run = (effect, conf = {}) => scoped().run(Effect.provide(effect, Config.layer(conf)));

function write(folder, name, content, mode = 0o600) {
  const path = join(folder.path, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode });
  return path;
}

/** Gives `answers` in turn, and then an empty object. */
function apiServer(answers = []) {
  const asked = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      asked.push({ at: performance.now(), login: request.headers.get("authorization"), body: await request.text() });
      return answers.shift() ?? new Response(request.url.includes("watch") ? "" : "{}");
    },
  });
  const clusters = [{ name: "c", cluster: { server: server.url.origin, "insecure-skip-tls-verify": true } }];
  const contexts = [{ name: "c", context: { cluster: "c", user: "u", namespace: "first" } }];
  return { asked, answers, config: { clusters, contexts }, [Symbol.dispose]: () => server.stop(true) };
}

describe("a server that asks for patience", () => {
  const busy = (status, after) => new Response("Later.", { status, headers: after ? { "retry-after": after } : {} });
  async function apiOf(server) {
    using folder = temporaryFolder();
    process.env.KUBECONFIG = write(folder, "config", server.config);
    return await run(connect("k8s://c"));
  }

  test.each([
    ["create", ["secrets", { data: {} }]],
    ["get", ["pods", "a"]],
    ["list", ["pods", ""]],
    ["patch", ["leases", "a", { spec: {} }]],
    ["remove", ["pods", "a"]],
    ["localAddress", []],
    ["watchPods", ["", "1", () => {}]],
  ])("is asked again by %s", async (method, args) => {
    using server = apiServer([busy(429, "0"), busy(503, new Date(0).toUTCString()), busy(504, "0")]);
    await run((await apiOf(server))[method](...args));
    expect(server.asked.map(({ body }) => body)).toEqual(Array(4).fill(server.asked[0].body));
  });

  test("is left alone for as long as it says, and is given up on in the end", async () => {
    using server = apiServer([busy(429, "1")]);
    const api = await apiOf(server);
    await run(api.get("pods", "a"));
    expect(server.asked[1].at - server.asked[0].at).toBeGreaterThan(990);
    server.answers.push(...Array.from({ length: 11 }, () => busy(429, "0")), busy(500), busy(403, "0"));
    for (const status of [429, 500, 403])
      expect(await run(Effect.flip(api.get("pods", "a")))).toMatchObject({ status });
  });
});

describe("KUBECONFIG", () => {
  const loginWith = async (server, ...paths) => {
    process.env.KUBECONFIG = paths.join(":");
    const api = await run(connect("k8s://"));
    await run(api.get("pods", "a"));
    return [api.namespace, server.asked.at(-1).login];
  };
  const withUser = (user) => ({ "current-context": "c", users: [{ name: "u", user }] });

  test("passes over missing and empty files, and the first to give a name decides", async () => {
    using folder = temporaryFolder();
    using server = apiServer();
    const unused = [{ name: "half-made", context: {} }];
    const later = { ...withUser({ token: "later" }), contexts: [{ name: "c", context: { cluster: "c" } }, ...unused] };
    const paths = [
      join(folder.path, "missing"),
      "",
      write(folder, "empty", "# Nothing yet\n"),
      write(folder, "clusters", { ...server.config, "current-context": "", users: null }),
      write(folder, "user", withUser({ token: "first" })),
      write(folder, "later", { ...later, "current-context": "half-made" }),
    ];
    expect(await loginWith(server, ...paths, ...paths)).toEqual(["first", "Bearer first"]);
  });

  test("finds token files and programs beside the file that names them", async () => {
    using folder = temporaryFolder();
    using server = apiServer();
    const clusters = write(folder, "clusters", server.config);
    write(folder, "a/token", "from-file\n");
    const withFile = write(folder, "a/config", withUser({ tokenFile: "token", token: "stale" }));
    expect(await loginWith(server, clusters, withFile)).toEqual(["first", "Bearer from-file"]);
    write(folder, "b/login", `#!/bin/sh\necho '{"status":{"token":"from-program"}}'`, 0o700);
    const withProgram = write(folder, "b/config", withUser({ exec: { command: "./login" } }));
    expect(await loginWith(server, clusters, withProgram)).toEqual(["first", "Bearer from-program"]);
  });
});

describe("a pod template", () => {
  async function podFrom(text) {
    using folder = temporaryFolder();
    const conf = {
      "kubernetes.container.image": "image",
      "kubernetes.executor.podTemplateFile": write(folder, "pod.yaml", `---\nkind: Pod\n${text}\n---\n`),
    };
    return await run(describePod({ role: "executor", id: "a", name: "a", cores: 1, memoryBytes: 1, env: {} }), conf);
  }

  test("has the values that kubectl reads", async () => {
    const { spec } = await podFrom(`spec:
  numbers: [0400, 0o400, 400, 0x1F, 1_000, -010, 0, 1.5, 1e3]
  flags: [yes, No, on, OFF, y, true]
  texts: ["0400", "yes", 12:30, 2027-01-04, e2, ., 1.2.3, 500m]
  base: &base { runAsUser: 1, runAsGroup: 1 }
  merged: { <<: *base, runAsGroup: 2 }`);
    expect(spec).toMatchObject({
      numbers: [256, 256, 400, 31, 1000, -8, 0, 1.5, 1000],
      flags: [true, false, true, false, true, true],
      texts: ["0400", "yes", "12:30", "2027-01-04", "e2", ".", "1.2.3", "500m"],
    });
    expect(spec.merged).toEqual({ runAsUser: 1, runAsGroup: 2 });
  });

  test("keeps a misspelt field at any depth for the API server to refuse, and drops the pod's identity", async () => {
    const pod = await podFrom(
      "sepc: 1\nmetadata: { name: old, uid: old, lables: 2 }\nspec: { nodeSelecter: 3, containers: [{ evn: 4 }] }",
    );
    expect([pod.sepc, pod.metadata.lables, pod.spec.nodeSelecter, pod.spec.containers[0].evn]).toEqual([1, 2, 3, 4]);
    expect(JSON.stringify(pod)).not.toContain('"old"');
  });

  test("may not give a field twice", () => expect(podFrom("spec: {}\nspec: {}")).rejects.toThrow("line 4"));
});
