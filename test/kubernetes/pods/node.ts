import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ManagedProcess } from "@hibana/cluster";
import { ROOT, until } from "../../cluster/support.ts";
import { installControlPlane } from "../control-plane.ts";
import { PAUSE_IMAGE } from "./image.ts";

/** The bridge that run.sh makes. */
export const NODE_ADDRESS = "10.88.0.1";

const PROGRAMS = join(ROOT, ".cache/containerd");
const SOCKET = "/run/containerd/containerd.sock";

/** Unpacks Debian's packages, as installing them would start a service. */
export function installContainerd() {
  if (existsSync(join(PROGRAMS, "usr/sbin/runc"))) return;
  mkdirSync(PROGRAMS, { recursive: true });
  const script =
    "apt-get download containerd containernetworking-plugins runc && for d in *.deb; do dpkg -x $d .; done";
  execFileSync("sh", ["-c", script], { cwd: PROGRAMS, stdio: "inherit" });
}

function ctr(...args) {
  execFileSync(join(PROGRAMS, "usr/bin/ctr"), ["--address", SOCKET, "--namespace", "k8s.io", ...args]);
}

export function killContainer(url) {
  ctr("tasks", "kill", "--signal", "SIGKILL", url.replace("containerd://", ""));
}

/** Starts containerd and a kubelet. They get no cgroups, so limits on pods are not enforced. */
export async function startNode(plane, folder) {
  const write = (name, text, mode = 0o644) => {
    writeFileSync(join(folder, name), text, { mode });
    return join(folder, name);
  };
  const env = { PATH: `${PROGRAMS}/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin` };
  const daemons = [];
  const start = (name, ...command) =>
    daemons.push(new ManagedProcess({ command, env, logFile: join(folder, `${name}.log`), tether: "SIGKILL" }));
  const untilUp = (isUp) =>
    until(async () => {
      const dead = daemons.find((daemon) => !daemon.running);
      if (dead) throw new Error(`${dead.logFile} ends:\n${await dead.lastWords()}`);
      return isUp();
    });

  const ipam = { type: "host-local", subnet: "10.88.0.0/24", routes: [{ dst: "0.0.0.0/0" }] };
  write(
    "pods.conflist",
    JSON.stringify({ cniVersion: "0.4.0", name: "pods", plugins: [{ type: "bridge", bridge: "pods", ipam }] }),
  );
  const runc = write("runc", `#!/bin/sh\nexec '${PROGRAMS}/usr/sbin/runc' --rootless=true "$@"\n`, 0o755);
  const containerd = `
    version = 2
    root = "${folder}/containerd"
    disabled_plugins = ["io.containerd.internal.v1.opt"]
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${PAUSE_IMAGE}"
    disable_cgroup = true
    disable_apparmor = true
    restrict_oom_score_adj = true
    cni = { bin_dir = "${PROGRAMS}/usr/lib/cni", conf_dir = "${folder}" }
    containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { BinaryName = "${runc}" } }`;
  start("containerd", "containerd", "--config", write("containerd.toml", containerd));
  await untilUp(() => existsSync(SOCKET));
  ctr("images", "import", join(folder, "images.tar"));

  const kubelet = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    address: NODE_ADDRESS,
    containerRuntimeEndpoint: `unix://${SOCKET}`,
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    resolvConf: "",
    volumePluginDir: "/var/lib/kubelet/volume-plugins",
    evictionHard: { "memory.available": "1Mi" },
    imageGCHighThresholdPercent: 100,
  };
  start(
    "kubelet",
    join(installControlPlane(), "kubelet"),
    `--config=${write("kubelet.yaml", JSON.stringify(kubelet))}`,
    `--kubeconfig=${plane.kubeconfig}`,
    `--node-ip=${NODE_ADDRESS}`,
    "--hostname-override=node",
    "--oom-score-adj=0",
  );
  await untilUp(async () => {
    const { items } = await plane.api("GET", "/api/v1/nodes");
    return items[0]?.status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
  });
}
