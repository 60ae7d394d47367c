import { afterAll, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { Config } from "@hibana/core";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { nkeys } from "nats";
import { networkOf } from "../src/access.ts";
import { Messaging, messagingLayer } from "../src/index.ts";
import { becomeLeader } from "../src/master/election.ts";
import { VERSION } from "../src/version.ts";
import { makeCertificate, scoped, startNats, temporaryFolder, until } from "./support.ts";

const nats = await startNats();
afterAll(nats[Symbol.asyncDispose]);

const Double = { subject: "double", request: Schema.Struct({ n: Schema.Number }), reply: Schema.Number };

async function join(manager, conf = {}, server = nats) {
  const scope = scoped();
  const config = Config.layer({ "cluster.secret": server.secret, "master.leaseTimeout": 400, ...conf });
  const context = await scope.run(
    Layer.build(Layer.provideMerge(messagingLayer({ manager, servers: [server.server] }), config)),
  );
  return {
    ...scope,
    messaging: Context.get(context, Messaging),
    run: (effect) => scope.run(Effect.provide(effect, context)),
  };
}

test("the version that processes compare is the package's", () => {
  expect(VERSION).toBe(JSON.parse(readFileSync(new URL("../../../package.json", import.meta.url), "utf8")).version);
});

test("a malformed message or another version is refused, and the server goes on", async () => {
  await using peer = await join("refusals");
  const { messaging, run } = peer;
  await run(messaging.serve(Double, ({ n }) => Effect.succeed(2 * n)));
  const raw = async (text) =>
    (await run(messaging.use((nats) => nats.request("hibana.refusals.double", text)))).json().refusal;
  expect(await raw("{ not json")).toBe("The message is malformed.");
  expect(await raw(JSON.stringify({ version: VERSION, body: { n: "hunter2" } }))).toBe(
    'The message is malformed at "n".',
  );
  expect(await raw(JSON.stringify({ version: "0.0.1", body: { n: 1 } }))).toMatch(/^Hibana 0.0.1 cannot work with/);
  await expect(run(messaging.request(Double, { n: 1, more: "x".repeat(2e6) }))).rejects.toThrow("too large for NATS");
  expect(await run(messaging.request(Double, { n: 21 }))).toBe(42);
});

test("a wrong secret and a stopped server are each named", async () => {
  await expect(join("x", { "cluster.secret": "wrong" })).rejects.toThrow(
    `NATS at ${nats.server} did not accept the secret`,
  );
  await using stopped = await startNats();
  await stopped.kill();
  await expect(join("x", { "cluster.connectTimeout": 100 }, stopped)).rejects.toThrow(
    `Cannot reach NATS at ${stopped.server}`,
  );
});

test("without a secret, only loopback may be listened on", async () => {
  const network = (secret) =>
    scoped().run(
      Effect.provide(networkOf({ secret }, "127.0.0.1"), Config.layer({ "cluster.bindAddress": "0.0.0.0" })),
    );
  await expect(network(undefined)).rejects.toThrow("listening on 0.0.0.0 needs a secret");
  expect(await network("s")).toMatchObject({ address: "127.0.0.1", bindAddress: "0.0.0.0" });
});

test("TLS is checked against the authority, and never silently dropped", async () => {
  using ours = temporaryFolder();
  using theirs = temporaryFolder();
  const { tls, conf } = await makeCertificate(ours.path);
  await using secure = await startNats({ tls });
  await (await join("x", conf, secure)).close();
  await expect(join("x", (await makeCertificate(theirs.path)).conf, secure)).rejects.toThrow("TLS with NATS");
  await expect(join("x", conf, nats)).rejects.toThrow("TLS with NATS");
  await expect(join("x", { "ssl.ca": conf["ssl.ca"] })).rejects.toThrow("TLS needs all three");
});

test("a credentials file takes the place of the secret", async () => {
  using folder = temporaryFolder();
  const [operator, account, user] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createUser()];
  const jwt = (issuer, subject, nats) => {
    const claims = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { version: 2, ...nats } };
    const parts = [{ typ: "JWT", alg: "ed25519-nkey" }, claims].map((part) =>
      Buffer.from(JSON.stringify(part)).toString("base64url"),
    );
    return [...parts, Buffer.from(issuer.sign(Buffer.from(parts.join(".")))).toString("base64url")].join(".");
  };
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const accounts = {
    [account.getPublicKey()]: jwt(operator, account, { type: "account", limits: { ...unlimited, conn: -1 } }),
  };
  const trust = {
    operator: jwt(operator, operator, { type: "operator" }),
    resolver: "MEMORY",
    resolver_preload: accounts,
  };
  await using server = await startNats({ instead: { ...trust, authorization: undefined, jetstream: undefined } });
  const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;
  const file = `${folder.path}/user.creds`;
  const seed = Buffer.from(user.getSeed());
  writeFileSync(
    file,
    block("NATS USER JWT", jwt(account, user, { type: "user", ...unlimited })) + block("USER NKEY SEED", seed),
  );
  await expect(join("x", {}, server)).rejects.toThrow("did not accept");
  await expect(join("x", { "nats.credentials": `${import.meta.dir}/support.ts` }, server)).rejects.toThrow(
    "no NATS credentials file",
  );
  await using peer = await join("x", { "nats.credentials": file }, server);
  await expect(peer.run(becomeLeader("m"))).rejects.toThrow("Start nats-server with -js");
});

test("a deposed leader can write nothing more, and the next finds what it saved", async () => {
  await using first = await join("fencing");
  await using second = await join("fencing");
  const old = await first.run(becomeLeader("first"));
  for (const key of ["a", "b"]) await first.run(old.save(key, key));
  await first.run(old.erase("a"));
  const next = await second.run(becomeLeader("second"));
  expect(next.term).toBeGreaterThan(old.term);
  for (const write of [old.save("c", "late"), old.erase("b"), old.renew])
    await expect(first.run(write)).rejects.toThrow("deposed");
  await first.close();
  await second.run(next.renew);
  expect(await second.run(next.load(Schema.String))).toEqual(["b"]);
  await expect(second.run(next.load(Schema.Number))).rejects.toThrow('Cannot read "record.b"');
});

test("of masters that start together one leads, and it hands over when it stops", async () => {
  const peers = await Promise.all([0, 1, 2].map(() => join("race", { "master.leaseTimeout": "1h" })));
  const leaders = [];
  for (const peer of peers) await peer.run(Effect.forkScoped(Effect.map(becomeLeader("m"), () => leaders.push(peer))));
  for (const count of [1, 2, 3]) {
    await until(() => leaders.length >= count);
    await Bun.sleep(300);
    expect(leaders).toHaveLength(count);
    await leaders.at(-1).close();
  }
});

test("subscriptions and the lease outlast a restart of NATS", async () => {
  await using server = await startNats();
  await using peer = await join("restart", {}, server);
  const { messaging, run } = peer;
  await run(messaging.serve(Double, ({ n }) => Effect.succeed(2 * n)));
  const leadership = await run(becomeLeader("only"));
  await run(leadership.save("before", 1));
  await server.kill();
  const saving = run(leadership.save("during", 2));
  await server.start();
  await saving;
  expect((await run(leadership.load(Schema.Number))).sort()).toEqual([1, 2]);
  expect(await run(messaging.request(Double, { n: 2 }))).toBe(4);
});
