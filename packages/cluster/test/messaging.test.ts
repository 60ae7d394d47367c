import { afterAll, expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { networkOf } from "../src/access.ts";
import { patiently } from "../src/index.ts";
import { becomeLeader } from "../src/master/election.ts";
import { VERSION, WIRE_VERSION } from "../src/version.ts";
import { joinNats, scoped, startNats, until } from "./support.ts";

const nats = await startNats();
afterAll(nats[Symbol.asyncDispose]);

const Double = { subject: "double", request: Schema.Struct({ n: Schema.Number }), reply: Schema.Number };

const join = (manager, conf = {}, server = nats) => joinNats(server, manager, conf);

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
  expect(await raw(JSON.stringify({ version: WIRE_VERSION, body: { n: "hunter2" } }))).toBe(
    'The message is malformed at "n".',
  );
  expect(await raw("@ no ticket")).toBe("The message is malformed.");
  expect(await raw(JSON.stringify({ version: "0.1.0", body: { n: 1 } }))).toMatch(/^Hibana 0.1.0 cannot work with/);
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

const Repeat = { subject: "repeat", request: Schema.Tuple(Schema.String, Schema.Number), reply: Schema.String };

test.each([1 << 20, 4096])("requests and replies of any size pass a max_payload of %d", async (limit) => {
  await using server = await startNats({ instead: { max_payload: limit, max_pending: 2 * limit + 65536 } });
  await using asker = await join("large", {}, server);
  await using answerer = await join("large", {}, server);
  await answerer.run(answerer.messaging.serve(Repeat, ([text, times]) => Effect.succeed(text.repeat(times))));
  await answerer.messaging.connection().flush();
  const passes = async (text, times) =>
    (await asker.run(asker.messaging.request(Repeat, [text, times]))) === text.repeat(times);
  const text = (length) => `火${Buffer.from(randomBytes(length)).toString("hex", 0, length >> 1)}`;
  for (const length of [limit - 400, limit - 300, limit - 50, limit, 5 * limit])
    expect(await passes(text(length), 1)).toBe(true);
  expect(await Promise.all([passes(text(limit / 8), 40), passes(text(3 * limit), 0)])).toEqual([true, true]);
  expect(server.log()).not.toContain("Slow Consumer");
});

test("a slow consumer, which NATS drops, comes back with its subscriptions", async () => {
  await using server = await startNats({ instead: { max_pending: 2 << 20 } });
  await using slow = await join("slow", {}, server);
  await using other = await join("slow", {}, server);
  await slow.run(slow.messaging.serve(Double, ({ n }) => Effect.succeed(2 * n)));
  const dropped = slow.messaging.connection();
  dropped.subscribe("flood", { callback() {} });
  await dropped.flush();
  dropped.protocol.transport.socket.pause();
  await until(() => {
    other.messaging.connection().publish("flood", new Uint8Array(1e6));
    return server.log().includes("Slow Consumer");
  });
  dropped.protocol.transport.socket?.resume();
  await until(() => slow.messaging.connection() !== dropped);
  expect(await other.run(patiently(other.messaging.request(Double, { n: 4 })))).toBe(8);
});
