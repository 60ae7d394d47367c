import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ManagedProcess } from "@hibana/cluster";
import { CLI } from "../cluster/support.ts";

// Stands in for the kubelets of two nodes. It runs each pod's command as a process, and reports as a kubelet does.

/** The only image that these nodes have. */
export const IMAGE = "hibana:test";
export const NODES = ["node-a", "node-b"];

const pathOf = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
const decode = (base64) => Buffer.from(base64, "base64");

function residentMebibytes(pid) {
  return Number(Bun.spawnSync(["ps", "-o", "rss=", "-p", String(pid)]).stdout) / 1024;
}

/** A pod or its Secret may just have gone, and the API server may be restarting. */
async function retriedLater(step) {
  try {
    await step();
  } catch (error) {
    if (!("status" in error || "code" in error)) throw error;
  }
}

export async function startAgent(plane, folder) {
  const { api } = plane;
  const runs = new Map();
  const downNodes = new Set();
  let isStopping = false;

  const logServer = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    tls: plane.servingTls,
    fetch(request) {
      const [, , namespace, name] = new URL(request.url).pathname.split("/");
      return new Response(readFileSync(runs.get(pathOf({ metadata: { namespace, name } })).logFile));
    },
  });
  for (const name of NODES) {
    const status = {
      capacity: { cpu: "8", memory: "32Gi", pods: "100" },
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: logServer.port } },
    };
    await api("POST", "/api/v1/nodes", { metadata: { name, labels: { "kubernetes.io/hostname": name } }, status });
  }

  function report(pod, phase, state) {
    const containerStatuses = pod.spec.containers.map(({ name, image }) => ({ name, image, state, restartCount: 0 }));
    return api("PATCH", `${pathOf(pod)}/status`, { status: { phase, containerStatuses } });
  }

  /** With no mounts to be had, a variable that names a Secret's mount names a folder of its files instead. */
  async function environmentOf({ metadata, spec }, home) {
    const [{ env, volumeMounts }] = spec.containers;
    const read = async (name) => (await api("GET", `/api/v1/namespaces/${metadata.namespace}/secrets/${name}`)).data;
    const folders = {};
    for (const { name, secret } of spec.volumes.filter((volume) => volume.secret)) {
      mkdirSync(join(home, name));
      for (const [key, value] of Object.entries(await read(secret.secretName)))
        writeFileSync(join(home, name, key), decode(value));
      folders[volumeMounts.find((mount) => mount.name === name).mountPath] = join(home, name);
    }
    const fields = { "metadata.name": metadata.name, "status.podIP": "127.0.0.1", "spec.nodeName": spec.nodeName };
    const variables = { PATH: process.env.PATH, HOME: home, TMPDIR: home };
    for (const { name, value, valueFrom: { fieldRef, secretKeyRef: ref } = {} } of env) {
      if (ref) variables[name] = String(decode((await read(ref.name))[ref.key]));
      else variables[name] = fieldRef ? fields[fieldRef.fieldPath] : (folders[value] ?? value);
    }
    if (spec.automountServiceAccountToken === false) return variables;
    const token = await plane.tokenOf(metadata.namespace, spec.serviceAccountName);
    return { ...variables, KUBECONFIG: plane.writeKubeconfig({ token }, metadata.namespace) };
  }

  async function start(pod) {
    const [{ image, args }] = pod.spec.containers;
    if (image !== IMAGE) {
      const waiting = { reason: "ImagePullBackOff", message: `Back-off pulling image "${image}"` };
      return pod.status.containerStatuses || report(pod, "Pending", { waiting });
    }
    const cwd = mkdtempSync(join(folder, "pod-"));
    const options = { command: [...CLI, ...args], env: await environmentOf(pod, cwd), logFile: join(cwd, "log") };
    const run = new ManagedProcess({ ...options, cwd, tether: "SIGKILL" });
    runs.set(pathOf(pod), Object.assign(run, { node: pod.spec.nodeName }));
    await report(pod, "Running", { running: {} });
  }

  async function finish(pod, run) {
    const { code } = await run.ended;
    const exitCode = code ?? 137;
    const reason = run.isOverLimit ? "OOMKilled" : exitCode === 0 ? "Completed" : "Error";
    const wantsLog = exitCode !== 0 && pod.spec.containers[0].terminationMessagePolicy === "FallbackToLogsOnError";
    const terminated = { exitCode, reason, message: wantsLog ? await run.lastWords() : "" };
    await report(pod, exitCode === 0 ? "Succeeded" : "Failed", { terminated });
  }

  function police({ metadata, spec }, run) {
    if (metadata.deletionTimestamp) {
      if (!run.askedAt) run.signal("SIGTERM");
      run.askedAt ??= Date.now();
      if (Date.now() > run.askedAt + 1000 * metadata.deletionGracePeriodSeconds) run.signal("SIGKILL");
    }
    // Measuring costs a process, so only limits that a test could reach are enforced.
    const limit = /^(\d{3})Mi$/.exec(spec.containers[0].resources.limits.memory)?.[1];
    run.isOverLimit ||= limit && residentMebibytes(run.pid) > Number(limit);
    if (run.isOverLimit) run.signal("SIGKILL");
  }

  function tend(pod) {
    const run = runs.get(pathOf(pod));
    if (run?.running) return police(pod, run);
    if (run && !["Succeeded", "Failed"].includes(pod.status.phase)) return finish(pod, run);
    if (pod.metadata.deletionTimestamp) return api("DELETE", pathOf(pod), { gracePeriodSeconds: 0 });
    return run || start(pod);
  }

  async function tendAll() {
    const { items } = await api("GET", "/api/v1/pods");
    const present = new Set(items.map(pathOf));
    for (const [path, run] of runs) if (!present.has(path) && !run.isFrozen) run.signal("SIGKILL");
    for (const pod of items.filter(({ spec }) => NODES.includes(spec.nodeName))) {
      if (!downNodes.has(pod.spec.nodeName)) await retriedLater(() => tend(pod));
    }
  }

  const loop = (async () => {
    for (; !isStopping; await sleep(100)) await retriedLater(tendAll);
  })();

  return {
    /** Its processes die, and nothing reports on its pods. */
    killNode(name) {
      downNodes.add(name);
      for (const run of runs.values()) if (run.node === name) run.signal("SIGKILL");
    },
    reviveNodes: () => downNodes.clear(),
    /** Its process hangs with its connections open, even once the pod has been deleted. */
    freeze(pod) {
      const run = Object.assign(runs.get(pathOf(pod)), { isFrozen: true });
      process.kill(run.pid, "SIGSTOP");
    },
    async stop() {
      isStopping = true;
      await loop;
      for (const run of runs.values()) run.signal("SIGKILL");
      await logServer.stop(true);
    },
  };
}
