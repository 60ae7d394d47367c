import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ManagedProcess } from "@hibana/cluster";
import { until } from "../../packages/cluster/test/support.ts";
import { freePorts, installFromCondaForge } from "../support/servers.ts";

const CONTROLLERS = "garbagecollector,serviceaccount,job,resourcequota,ttl-after-finished";

function selfSigned(folder, name, subject) {
  const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2 -addext subjectAltName=IP:127.0.0.1".split(" ");
  execFileSync("openssl", [...request, "-subj", subject, "-out", cert, "-keyout", key], { stdio: "ignore" });
  return { cert, key };
}

/** Starts etcd, the API server with RBAC on, the scheduler and the controller manager, all on loopback. */
export async function startControlPlane(folder) {
  const bin = installFromCondaForge("kubernetes", "kube-apiserver", "kubernetes-server=1.34", "etcd");
  const [etcdPort, peerPort, port] = await freePorts(3);
  const [etcd, peer, server] = [
    `http://127.0.0.1:${etcdPort}`,
    `http://127.0.0.1:${peerPort}`,
    `https://127.0.0.1:${port}`,
  ];
  const serving = selfSigned(folder, "server", "/CN=kubernetes");
  const admin = selfSigned(folder, "admin", "/CN=admin/O=system:masters");
  const tls = { ca: readFileSync(serving.cert), cert: readFileSync(admin.cert), key: readFileSync(admin.key) };
  const daemons = [];
  let kubeconfigs = 0;

  function writeKubeconfig(user, namespace, address = server) {
    const file = join(folder, `kubeconfig-${kubeconfigs++}`);
    const config = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "test", cluster: { server: address, "certificate-authority": serving.cert } }],
      users: [{ name: "test", user }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
      "current-context": "test",
    };
    writeFileSync(file, JSON.stringify(config));
    return file;
  }
  const adminUser = { "client-certificate": admin.cert, "client-key": admin.key };
  const kubeconfig = writeKubeconfig(adminUser, "default");

  function start(program, flags) {
    const command = [join(bin, program), ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
    const env = { KUBECONFIG: kubeconfig };
    daemons.push(new ManagedProcess({ command, env, logFile: join(folder, `${program}.log`), tether: "SIGKILL" }));
  }

  /** A request as the administrator. */
  async function api(method, path, body) {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const options = { method, tls, headers: { "content-type": type }, body: body && JSON.stringify(body) };
    const response = await fetch(server + path, options);
    const text = await response.text();
    if (!response.ok) throw Object.assign(new Error(`${method} ${path}: ${text}`), { status: response.status });
    return text.startsWith("{") ? JSON.parse(text) : text;
  }

  start("etcd", {
    "data-dir": join(folder, "etcd"),
    "listen-client-urls": etcd,
    "advertise-client-urls": etcd,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
  });
  start("kube-apiserver", {
    "etcd-servers": etcd,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "tls-cert-file": serving.cert,
    "tls-private-key-file": serving.key,
    "client-ca-file": admin.cert,
    "authorization-mode": "RBAC",
    "service-account-issuer": server,
    "service-account-key-file": serving.key,
    "service-account-signing-key-file": serving.key,
    "service-cluster-ip-range": "10.0.0.0/24",
    "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
    // No controller is there to take the taint off again.
    "disable-admission-plugins": "TaintNodesByCondition",
    // So that compacting etcd expires watches.
    "watch-cache": false,
  });
  await until(async () => {
    const dead = daemons.find((daemon) => !daemon.running);
    if (dead) throw new Error(`${dead.logFile} ends:\n${await dead.lastWords()}`);
    return api("GET", "/readyz").catch(() => false);
  });
  const client = { kubeconfig, "secure-port": 0, "leader-elect": false };
  start("kube-scheduler", client);
  start("kube-controller-manager", { ...client, controllers: CONTROLLERS });

  return {
    server,
    port,
    api,
    adminUser,
    writeKubeconfig,
    async tokenOf(namespace, account) {
      const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
      return (await api("POST", path, { spec: {} })).status.token;
    },
    /** Forgets all history, so that no watch can resume. */
    async compact() {
      const { metadata } = await api("POST", "/api/v1/namespaces", { metadata: { generateName: "compaction-" } });
      execFileSync(join(bin, "etcdctl"), ["--endpoints", etcd, "compact", "--physical", metadata.resourceVersion]);
    },
    async stop() {
      for (const daemon of daemons) daemon.signal("SIGKILL");
      await Promise.all(daemons.map((daemon) => daemon.ended));
    },
  };
}
