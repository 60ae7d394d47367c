import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Config } from "@hibana/core";
import { orElse } from "@hibana/runtime";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as Scope from "effect/Scope";
import { ManagedProcess, Messaging, messagingLayer } from "../src/index.ts";
import { announcedPort, findNatsServer, INSTALL_ADVICE, writeNatsConfig } from "../src/local/nats-server.ts";

/** Polls until the condition gives something truthy, and returns that. */
export async function until(condition, timeoutMs = 60_000, pollMs = 10) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Still false: ${condition}`);
    await Bun.sleep(pollMs);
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
  let port = unusedPort();
  const start = async () => {
    const config = writeNatsConfig({ folder: folder.path, address, port, secret, tls });
    const usual = JSON.parse(readFileSync(config, "utf8"));
    const changes = typeof instead === "function" ? instead(usual) : instead;
    writeFileSync(config, JSON.stringify({ ...usual, ...changes }, null, 2));
    child = new ManagedProcess({
      command: [program, "-c", config],
      logFile: join(folder.path, "log"),
      tether: "SIGKILL",
    });
    port = await until(async () => {
      if (!child.running) throw new Error(await child.lastWords());
      return announcedPort(folder.path, basename(program), child.pid);
    });
  };
  const kill = async () => {
    child.signal("SIGKILL");
    await until(() => !child.running);
  };
  await start();
  const dispose = () => kill().then(folder[Symbol.dispose]);
  const wipe = () => rmSync(join(folder.path, "jetstream"), { recursive: true });
  const log = () => readFileSync(join(folder.path, "log"), "utf8");
  const server = `${address}:${port}`;
  return { server, port, secret, start, kill, wipe, log, process: () => child, [Symbol.asyncDispose]: dispose };
}

const promisedPorts = new Set();

/** Below the ports that the system hands out, so that no connection takes one while its server is down. */
function unusedPort() {
  const port = 20_000 + Math.floor(Math.random() * 10_000);
  if (promisedPorts.has(port)) return unusedPort();
  promisedPorts.add(port);
  const probe = orElse(() => Bun.listen({ hostname: "127.0.0.1", port, socket: { data() {} } }), undefined);
  probe?.stop(true);
  return probe ? port : unusedPort();
}

/** Three servers that are one JetStream cluster. The nth is named `n`. */
export async function startNatsCluster() {
  const ports = [unusedPort(), unusedPort(), unusedPort()];
  const routes = ports.map((port) => `nats://127.0.0.1:${port}`);
  const monitors = ports.map(() => `127.0.0.1:${unusedPort()}`);
  const members = await Promise.all(
    ports.map((port, index) => {
      const cluster = { name: "c", host: "127.0.0.1", port, routes };
      return startNats({ instead: { server_name: String(index), http: monitors[index], cluster } });
    }),
  );
  const messagesAt = async (monitor, stream) => {
    const { account_details = [] } = await (await fetch(`http://${monitor}/jsz?accounts=true&streams=true`)).json();
    const streams = account_details.flatMap((account) => account.stream_detail ?? []);
    return streams.find(({ name }) => name === stream)?.state.messages ?? 0;
  };
  return {
    members,
    /** How many of a stream's messages each server holds. A leader of 2.9 calls a copy current while it is empty. */
    copiesOf: (stream) => Promise.all(monitors.map((monitor) => messagesAt(monitor, stream))),
    server: members.map(({ server }) => server).join(),
    secret: members[0].secret,
    [Symbol.asyncDispose]: () => Promise.all(members.map((member) => member[Symbol.asyncDispose]())),
  };
}

/** One process's connection, with what it has logged. */
export async function joinNats(server, manager, conf = {}) {
  const scope = scoped();
  const logged = [];
  const logger = Logger.replace(
    Logger.defaultLogger,
    Logger.make(({ message }) => logged.push(...message)),
  );
  const config = Config.layer({ "cluster.secret": server.secret, "master.leaseTimeout": 400, ...conf });
  const joined = Layer.provideMerge(messagingLayer({ manager, servers: server.server.split(",") }), config);
  const context = await scope.run(Effect.provide(Layer.build(joined), logger));
  return {
    ...scope,
    messaging: Context.get(context, Messaging),
    log: () => logged.join("\n"),
    run: (effect) => scope.run(effect.pipe(Effect.provide(context), Effect.provide(logger))),
  };
}

/** A certificate for an address, and the authority that signed it. */
export async function makeCertificate(folder, ip = "127.0.0.1") {
  const { generate } = await import("selfsigned");
  const issue = (value, options) =>
    generate([{ name: "commonName", value }], { keyType: "ec", algorithm: "sha256", ...options });
  const authority = await issue("authority", { extensions: [{ name: "basicConstraints", cA: true }] });
  const node = await issue("node", {
    ca: { key: authority.private, cert: authority.cert },
    extensions: [{ name: "subjectAltName", altNames: [{ type: 7, ip }] }],
  });
  const tls = { ca: authority.cert, cert: node.cert, key: node.private };
  const conf = {};
  for (const [name, pem] of Object.entries(tls)) {
    conf[`ssl.${name}`] = join(folder, `${name}.pem`);
    writeFileSync(conf[`ssl.${name}`], pem);
  }
  return { tls, conf };
}
