import { expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { dropArchive, getArchive, makeArchiveStore, packScript, putArchive, runDriver } from "../src/index.ts";
import { becomeLeader } from "../src/master/election.ts";
import { joinNats, startNats, startNatsCluster, temporaryFolder, until } from "./support.ts";

const streamsOf = async (peer) => (await peer.messaging.connection().jetstreamManager()).streams;
const storedBytes = async (peer, stream) => (await (await streamsOf(peer)).info(stream)).state.bytes;

test.each([
  [1 << 20, 17e6],
  [4096, 1e5],
])("under a max_payload of %d, code of %d bytes is stored, fetched and dropped", async (limit, length) => {
  await using server = await startNats({ instead: { max_payload: limit } });
  await using peer = await joinNats(server, "x");
  const code = randomBytes(length);
  await peer.run(Effect.zipRight(makeArchiveStore, putArchive("driver", code)));
  expect(code.equals(await peer.run(getArchive("driver")))).toBe(true);
  await peer.run(dropArchive("driver"));
  await expect(peer.run(getArchive("driver"))).rejects.toThrow("is gone from NATS");
  expect(await storedBytes(peer, "OBJ_hibana-x-code")).toBeLessThan(2000);
});

test("code that 0.1.0 stored is fetched by a later master's workers", async () => {
  await using server = await startNats();
  await using peer = await joinNats(server, "x");
  const store = await peer.messaging.connection().jetstream().views.os("hibana-x-code");
  await store.putBlob({ name: "driver" }, Uint8Array.of(1, 2));
  await peer.run(becomeLeader("m"));
  expect([...(await peer.run(getArchive("driver")))]).toEqual([1, 2]);
});

test("a driver that starts while NATS is down for a minute waits for its code", async () => {
  using folder = temporaryFolder();
  await using server = await startNats();
  await using peer = await joinNats(server, "x");
  const script = `${folder.path}/job.js`;
  writeFileSync(script, "process.exitCode = 7;");
  await peer.run(Effect.zipRight(makeArchiveStore, putArchive("driver", await packScript(script))));
  await server.kill();
  let now = 0;
  const hurried = Object.assign(Clock.make(), { currentTimeMillis: Effect.sync(() => (now += 5000)) });
  const membership = { cluster: peer.messaging.cluster, conf: { "cluster.secret": server.secret }, cwd: folder.path };
  const order = { membership, localDir: folder.path, spec: { ownerId: "driver" } };
  const driver = runDriver(order, { script, args: [], cwd: folder.path, conf: {} }, pathToFileURL(script));
  const ended = Effect.runPromise(Effect.withClock(driver, hurried));
  await Promise.race([ended, until(() => now > 60_000)]);
  hurried.currentTimeMillis = Effect.succeed(now);
  await server.start();
  expect(await ended).toBe(7);
});

test("a record above max_payload reaches the next leader, and leaves no pieces behind", async () => {
  await using server = await startNats({ instead: { max_payload: 4096 } });
  await using first = await joinNats(server, "x");
  await using second = await joinNats(server, "x");
  const texts = [3700, 3820, 4096, 50_000].map((length) => `火${"x".repeat(length)}`);
  const old = await first.run(becomeLeader("first"));
  for (const text of texts.toReversed()) await first.run(old.save("job.changed", text));
  for (const text of texts) await first.run(old.save(`job.${text.length}`, text));
  const next = await second.run(becomeLeader("second"));
  await expect(first.run(old.save("job.late", texts[3]))).rejects.toThrow("deposed");
  expect((await second.run(next.load(Schema.String))).sort()).toEqual([texts[0], ...texts]);
  for (const text of texts) await second.run(next.erase(`job.${text.length}`));
  await second.run(next.save("job.changed", "small"));
  expect(await storedBytes(second, "KV_hibana-x")).toBeLessThan(1000);
});

const inAccount = (jetstream) => ({
  authorization: undefined,
  accounts: { a: { jetstream, users: [{ user: "u" }] } },
  no_auth_user: "u",
});

test.each([
  ["three replicas on one server", {}, { "nats.replicas": 3 }, /"nats.replicas" is 3, but NATS is a single server/],
  ["an account without JetStream", inAccount(undefined), {}, /not enabled.*allow JetStream/],
  ["a limit on streams", inAccount({ max_streams: 1 }), {}, /maximum number of streams.*Raise/],
  ["streams that must have a size", inAccount({ max_bytes_required: true }), {}, /max bytes.*Turn off/],
])("a master ends on a refusal that will not pass: %s", async (_, instead, conf, message) => {
  await using server = await startNats({ instead, secret: "s" });
  await using peer = await joinNats(server, "x", { ...conf, "cluster.secret": instead.accounts ? "" : "s" });
  await expect(peer.run(becomeLeader("m"))).rejects.toThrow(message);
});

test("a master says why it waits for a full store, and a submitter why it gives up", async () => {
  await using server = await startNats({ instead: inAccount({ max_file: 100_000 }) });
  await using peer = await joinNats(server, "x", { "cluster.secret": "", "cluster.connectTimeout": 100 });
  const leadership = await peer.run(becomeLeader("m"));
  await expect(peer.run(putArchive("driver", new Uint8Array(200_000)))).rejects.toThrow("resource limits exceeded");
  await peer.run(Effect.forkScoped(leadership.save("job.large", "x".repeat(200_000))));
  await until(() => /refuses: resource limits exceeded.* keeps trying/.test(peer.log()));
});

test("a leader ends if NATS comes back without its store", async () => {
  await using server = await startNats();
  await using peer = await joinNats(server, "x");
  const leadership = await peer.run(becomeLeader("m"));
  await server.kill();
  server.wipe();
  await server.start();
  await expect(peer.run(leadership.renew)).rejects.toThrow("has lost its bucket");
});

test("the masters' setting gives code its replicas, so that it outlives any one server", async () => {
  await using nats = await startNatsCluster();
  await using user = await joinNats(nats, "x", { "cluster.connectTimeout": "100s" });
  const lead = async (conf) => {
    await using master = await joinNats(nats, "x", conf);
    await master.run(becomeLeader("m"));
  };
  const names = ["KV_hibana-x", "OBJ_hibana-x-code"];
  const infos = () =>
    until(() =>
      streamsOf(user)
        .then((streams) => Promise.all(names.map((name) => streams.info(name))))
        .catch(() => undefined),
    );
  const replicas = async () => (await infos()).map(({ config }) => config.num_replicas);
  await lead({});
  expect(await replicas()).toEqual([1, 1]);
  await user.run(putArchive("early", Uint8Array.of(1)));
  await lead({ "nats.replicas": 3 });
  await lead({});
  expect(await replicas()).toEqual([3, 3]);
  await expect(lead({ "nats.replicas": 7 })).rejects.toThrow("replicas");

  const isCopied = ({ cluster }) => cluster.replicas?.filter((copy) => copy.current && !copy.lag).length === 2;
  await until(async () => (await infos()).every(isCopied));
  const { messages } = (await infos())[1].state;
  await until(async () => (await nats.copiesOf(names[1])).every((held) => held === messages));
  await nats.members[(await infos())[1].cluster.leader].kill();
  await user.run(putArchive("late", Uint8Array.of(2)));
  expect([...(await user.run(getArchive("early"))), ...(await user.run(getArchive("late")))]).toEqual([1, 2]);
});
