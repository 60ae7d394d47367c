import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findNatsServer } from "../../../packages/cluster/src/local/nats-server.ts";
import { ROOT } from "../../cluster/support.ts";

export const IMAGE = "localhost/hibana:test";
export const NATS_IMAGE = "localhost/nats:test";
export const PAUSE_IMAGE = "localhost/pause:test";

function addLibraries(root, binary) {
  for (const [library] of String(Bun.spawnSync(["ldd", binary]).stdout).matchAll(/\/\S+(?= \(0x)/g))
    cpSync(library, join(root, library), { dereference: true });
}

/** Stands in for the base image: this machine's Bun, `sh`, `sleep` and `nats-server`, with their libraries. */
function addPrograms(root) {
  const programs = { bun: process.execPath, sh: "/bin/sh", sleep: "/bin/sleep", "nats-server": findNatsServer() };
  for (const [name, path] of Object.entries(programs)) {
    cpSync(path, join(root, "bin", name), { dereference: true });
    addLibraries(root, path);
  }
}

/** Carries out deploy/Dockerfile on a folder, and gives the image's settings. */
function follow(root, context) {
  const config = { Env: ["PATH=/bin"] };
  // Files that are linked from a shared cache change as others use it.
  const env = { ...process.env, BUN_INSTALL_CACHE_DIR: join(context, "cache") };
  const shell = (script) =>
    execFileSync("sh", ["-c", script], { cwd: join(root, config.WorkingDir), stdio: "inherit", env });
  const steps = {
    FROM: () => addPrograms(root),
    WORKDIR(path) {
      config.WorkingDir = path;
      mkdirSync(join(root, path), { recursive: true });
    },
    COPY: (paths) => shell(`cp '${context}'/${paths}`),
    RUN: shell,
    ENV: (pair) => config.Env.push(pair),
    USER: (User) => Object.assign(config, { User }),
    ENTRYPOINT: (list) => Object.assign(config, { Entrypoint: JSON.parse(list) }),
  };
  for (const [, step, rest] of readFileSync(join(ROOT, "deploy/Dockerfile"), "utf8").matchAll(/^(\w+) (.*)$/gm))
    steps[step](rest);
  for (const addon of new Bun.Glob("**/*-gnu.node").scanSync(root)) addLibraries(root, join(root, addon));
  return config;
}

/** Writes images.tar, in the format of `docker save`, without Docker. */
export function buildImages(folder) {
  const [root, archive] = [join(folder, "root"), join(folder, "archive")];
  mkdirSync(archive);
  execFileSync("npm", ["pack", "--silent", "--pack-destination", folder], { cwd: ROOT });
  const configs = {
    [IMAGE]: follow(root, folder),
    [NATS_IMAGE]: { Entrypoint: ["/bin/nats-server"] },
    [PAUSE_IMAGE]: { Entrypoint: ["/bin/sleep", "infinity"] },
  };
  execFileSync("tar", ["-cf", join(archive, "layer.tar"), "-C", root, "."]);
  const digest = new Bun.CryptoHasher("sha256").update(readFileSync(join(archive, "layer.tar"))).digest("hex");
  const platform = { os: "linux", architecture: process.arch === "x64" ? "amd64" : process.arch };
  const manifest = Object.entries(configs).map(([name, config], index) => {
    const rootfs = { type: "layers", diff_ids: [`sha256:${digest}`] };
    writeFileSync(join(archive, `${index}.json`), JSON.stringify({ ...platform, config, rootfs }));
    return { Config: `${index}.json`, RepoTags: [name], Layers: ["layer.tar"] };
  });
  writeFileSync(join(archive, "manifest.json"), JSON.stringify(manifest));
  execFileSync("tar", ["-cf", join(folder, "images.tar"), "-C", archive, "."]);
  for (const path of [root, archive]) rmSync(path, { recursive: true });
}
