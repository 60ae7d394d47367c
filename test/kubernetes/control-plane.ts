import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ManagedProcess } from "@hibana/cluster";
import { until } from "../../packages/cluster/test/support.ts";
import { freePorts, installFromCondaForge } from "../support/servers.ts";

const CONTROLLERS = "garbagecollector,serviceaccount,job,resourcequota,ttl-after-finished,root-ca-cert-publisher";

export function installControlPlane() {
  return installFromCondaForge("kubernetes", "kube-apiserver", "kubernetes-server=1.34", "etcd");
}

function selfSigned(folder, name, subject, address) {
  const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -addext subjectAltName=IP:${address}`.split(" ");
  execFileSync("openssl", [...request, "-subj", subject, "-out", cert, "-keyout", key], { stdio: "ignore" });
  return { cert, key };
}

/** Starts etcd, the API server with RBAC on, the scheduler and the controller manager. */
export async function startControlPlane(folder, { host = "127.0.0.1", services = "10.0.0.0/24", ...fixed } = {}) {
  const bin = installControlPlane();
  const [etcdPort, peerPort, freePort] = await freePorts(3);
  const { port = freePort } = fixed;
  const [etcd, peer, server] = [
    `http://127.0.0.1:${etcdPort}`,
    `http://127.0.0.1:${peerPort}`,
    `https://${host}:${port}`,
  ];
  const serving = selfSigned(folder, "server", "/CN=kubernetes", host);
  const admin = selfSigned(folder, "admin", "/CN=admin/O=system:masters", host);
  const tls = { ca: readFileSync(serving.cert), cert: readFileSync(admin.cert), key: readFileSync(admin.key) };
  const daemons = new Map();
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
    daemons.set(
      program,
      new ManagedProcess({ command, env, logFile: join(folder, `${program}.log`), tether: "SIGKILL" }),
    );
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
  const serverFlags = {
    "etcd-servers": etcd,
    "bind-address": host,
    "advertise-address": host,
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "tls-cert-file": serving.cert,
    "tls-private-key-file": serving.key,
    "client-ca-file": admin.cert,
    "kubelet-preferred-address-types": "InternalIP",
    "authorization-mode": "RBAC",
    "service-account-issuer": server,
    "service-account-key-file": serving.key,
    "service-account-signing-key-file": serving.key,
    "service-cluster-ip-range": services,
    "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
    // No controller is there to take the taint off again.
    "disable-admission-plugins": "TaintNodesByCondition",
    // So that compacting etcd expires watches.
    "watch-cache": false,
  };
  const startApiServer = () => {
    start("kube-apiserver", serverFlags);
    return until(async () => {
      const dead = daemons.values().find((daemon) => !daemon.running);
      if (dead) throw new Error(`${dead.logFile} ends:\n${await dead.lastWords()}`);
      return api("GET", "/readyz").catch(() => false);
    });
  };
  await startApiServer();
  const client = { kubeconfig, "secure-port": 0, "leader-elect": false };
  start("kube-scheduler", client);
  start("kube-controller-manager", { ...client, controllers: CONTROLLERS, "root-ca-file": serving.cert });

  return {
    server,
    port,
    api,
    kubeconfig,
    adminUser,
    servingTls: { cert: readFileSync(serving.cert), key: readFileSync(serving.key) },
    async restartApiServer() {
      daemons.get("kube-apiserver").signal("SIGKILL");
      await until(() => !daemons.get("kube-apiserver").running);
      await startApiServer();
    },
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
      for (const daemon of daemons.values()) daemon.signal("SIGKILL");
      await Promise.all(daemons.values().map((daemon) => daemon.ended));
    },
  };
}
