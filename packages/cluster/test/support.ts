import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { ManagedProcess } from "../src/index.ts";
import { announcedPort, findNatsServer, INSTALL_ADVICE, writeNatsConfig } from "../src/local/nats-server.ts";

/** Polls until the condition gives something truthy, and returns that. */
export async function until(condition, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Still false: ${condition}`);
    await Bun.sleep(10);
  }
}

export function temporaryFolder() {
  const path = mkdtempSync(join(tmpdir(), "cluster-test-"));
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true, force: true, maxRetries: 3 }) };
}

/** Runs effects in one scope, which closes on disposal. Failures are thrown as they are. */
export function scoped() {
  const scope = Effect.runSync(Scope.make());
  const close = () => Effect.runPromise(Scope.close(scope, Exit.void));
  const run = async (effect) => {
    const result = await Effect.runPromise(Effect.either(Scope.extend(effect, scope)));
    if (result._tag === "Left") throw result.left;
    return result.right;
  };
  return { run, close, [Symbol.asyncDispose]: close };
}

/** A real nats-server, which can be killed and started again on the same port with the same store. */
export async function startNats({
  address = "127.0.0.1",
  secret = "a-secret-for-tests",
  tls = undefined,
  instead = {},
} = {}) {
  const program = findNatsServer();
  if (!program) throw new Error(`These tests need nats-server. Run them with \`npm test\`. ${INSTALL_ADVICE}`);
  const folder = temporaryFolder();
  let child: ManagedProcess;
  let port = 0;
  const start = async () => {
    const config = writeNatsConfig({ folder: folder.path, address, port, secret, tls });
    writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, "utf8")), ...instead }, null, 2));
    child = new ManagedProcess({
      command: [program, "-c", config],
      logFile: join(folder.path, "log"),
      tether: "SIGKILL",
    });
    port = await until(async () => {
      if (!child.running) throw new Error(await child.lastWords());
      return announcedPort(folder.path, "nats-server", child.pid);
    });
  };
  const kill = async () => {
    child.signal("SIGKILL");
    await until(() => !child.running);
  };
  await start();
  const dispose = () => kill().then(folder[Symbol.dispose]);
  return { server: `${address}:${port}`, port, secret, start, kill, [Symbol.asyncDispose]: dispose };
}

/** A certificate for 127.0.0.1, and the authority that signed it. */
export function makeCertificate(folder) {
  const files = { ca: join(folder, "ca.pem"), cert: join(folder, "cert.pem"), key: join(folder, "key.pem") };
  const issue = (...args) =>
    execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", ...args], {
      cwd: folder,
      stdio: "ignore",
    });
  issue("-subj", "/CN=authority", "-keyout", "ca.key", "-out", files.ca);
  const extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
  issue(
    "-subj",
    "/CN=node",
    "-CA",
    files.ca,
    "-CAkey",
    "ca.key",
    "-keyout",
    files.key,
    "-out",
    files.cert,
    ...extensions,
  );
  const entries = Object.entries(files);
  return {
    tls: Object.fromEntries(entries.map(([name, path]) => [name, readFileSync(path, "utf8")])),
    conf: Object.fromEntries(entries.map(([name, path]) => [`ssl.${name}`, path])),
  };
}
