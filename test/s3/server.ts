import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { s3Client } from "../../packages/io/src/stores/s3/client.ts";
import { freePorts, installFromCondaForge } from "../support/servers.ts";

const PORTS = ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
const keys = { accessKeyId: "hibana", secretAccessKey: "only-for-tests" };

export const BUCKET = "s3://data";

/** Starts SeaweedFS on loopback, with one bucket and one key. */
export async function startS3() {
  const weed = join(installFromCondaForge("seaweedfs", "weed", "seaweedfs"), "weed");
  const dir = mkdtempSync(join(tmpdir(), "hibana-s3-"));
  const ports = await freePorts(PORTS.length);
  const credentials = [{ accessKey: keys.accessKeyId, secretKey: keys.secretAccessKey }];
  writeFileSync(
    join(dir, "s3.json"),
    JSON.stringify({ identities: [{ name: "test", credentials, actions: ["Admin"] }] }),
  );
  const flags = {
    ...Object.fromEntries(PORTS.map((name, index) => [name, ports[index]])),
    dir,
    ip: "127.0.0.1",
    s3: true,
    "s3.config": join(dir, "s3.json"),
    "s3.port.iceberg": 0,
    "s3.localSocket": join(dir, "s3.sock"),
    "filer.localSocket": join(dir, "filer.sock"),
    "master.telemetry": false,
    "master.electionTimeout": "1s",
    "master.volumeSizeLimitMB": 256,
    "volume.max": 32,
  };
  const log = openSync(join(dir, "log"), "w");
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const child = spawn(weed, ["server", ...args], { cwd: dir, stdio: ["ignore", log, log] });
  const exited = once(child, "exit");
  async function stop() {
    child.kill("SIGKILL");
    await exited;
    rmSync(dir, { recursive: true });
  }
  const options = {
    ...keys,
    endpoint: `http://127.0.0.1:${flags["s3.port"]}`,
    region: "us-east-1",
    // Under concurrent writes SeaweedFS may close its own inner connection, and answers 500 until it has another.
    maxAttempts: 8,
    timeoutMs: 30_000,
  };
  const [send, probe] = [options, { ...options, maxAttempts: 1 }].map(s3Client);
  for (const deadline = Date.now() + 60_000; ; await sleep(200)) {
    try {
      await probe({ method: "PUT", path: BUCKET, allow: [409] });
      await probe({ method: "PUT", path: `${BUCKET}/ready`, body: Buffer.from("yes") });
      return { options, send, stop };
    } catch (cause) {
      if (Date.now() < deadline && child.exitCode === null) continue;
      const tail = readFileSync(join(dir, "log"), "utf8").slice(-2000);
      await stop();
      throw new Error(`SeaweedFS did not start:\n${tail}`, { cause });
    }
  }
}
