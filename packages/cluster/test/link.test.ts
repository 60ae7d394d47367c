import { expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { FetchShuffle, GetObject, GetShuffleBlocks, LaunchTasks } from "@hibana/core";
import { makeInProcessTransport } from "@hibana/executor";
import { askDriverAsync, endpoint, GetLineage, GetPartitionData } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Logger from "effect/Logger";
import * as Runtime from "effect/Runtime";
import { AskIdentity } from "../../io/src/stores/s3/identity.ts";
import { DescribeBlock } from "../../storage/src/blocks/protocol.ts";
import { Connection } from "../src/link/connection.ts";
import { ListCode, LocatePeer } from "../src/link/requests.ts";
import { dial, listen } from "../src/link/sockets.ts";
import { networkTransport } from "../src/link/transport.ts";
import { makeCertificate, scoped, temporaryFolder } from "./support.ts";

const pass = { applicationId: "app", token: "token" };
const patient = { heartbeatMs: 1000, timeoutMs: 60_000 };

async function server({ tls = undefined, liveness = patient, runtime = Runtime.defaultRuntime } = {}) {
  const scope = scoped();
  const local = await scope.run(makeInProcessTransport);
  const notes = [];
  const accepted = [];
  const handlers = {
    echo: Effect.succeed,
    note: (value) => Effect.sync(() => notes.push(value)),
    notes: () => Effect.succeed(notes),
    fail: (message) => Effect.fail(new Error(message)),
    log: Effect.logWarning,
    hang: () => Effect.async(() => {}),
  };
  for (const [name, handler] of Object.entries(handlers)) await scope.run(local.serve("x", endpoint(name), handler));
  const admission = {
    tokenOf: (id) => (id === pass.applicationId ? pass.token : undefined),
    admit: (peer) => void accepted.push(new Connection(peer, { local, runtime, liveness })),
  };
  const place = await scope.run(listen({ address: "127.0.0.1", bindAddress: "127.0.0.1", tls }, 0, admission));
  const open = (given = pass, trust = tls) => dial(place, given, trust, 10_000);
  return {
    ...scope,
    local,
    accepted,
    open,
    connect: async () => new Connection(await open(), { local, runtime, liveness: patient }),
  };
}

test("carries plain data of any size, in order", async () => {
  await using peer = await server();
  const connection = await peer.connect();
  const value = {
    bytes: new Uint8Array(randomBytes(20e6)),
    sizes: Float64Array.of(1, Number.NaN),
    none: undefined,
    text: "\ud800",
  };
  expect(Bun.deepEquals((await connection.call("x", "echo", value)).right, value, true)).toBe(true);
  const numbers = Array.from({ length: 2000 }, (_, index) => index);
  for (const number of numbers) connection.send("x", "note", number);
  expect((await connection.call("x", "notes", null)).right).toEqual(numbers);
});

test("a shuffle's large chunks arrive in buffers of their own, in their places and between other messages", async () => {
  await using peer = await server();
  const chunkOf = (length) => ({ bytes: new Uint8Array(randomBytes(length)), total: length + 1 });
  const chunks = [chunkOf(10), chunkOf(3e6), chunkOf(7), chunkOf(1 << 16), { lost: "gone" }];
  await peer.run(peer.local.serve("x", FetchShuffle, () => Effect.succeed(chunks)));
  const connection = await peer.connect();
  const request = { shuffleId: 0, reducer: 0, mapIds: [0], offset: 0, maxBytes: 1 };
  const fetch = () => connection.call("x", FetchShuffle.name, request);
  const replies = await Promise.all([fetch(), connection.call("x", "echo", 1), fetch()]);
  expect(
    Bun.deepEquals(
      replies.map(({ right }) => right),
      [chunks, 1, chunks],
      true,
    ),
  ).toBe(true);
  expect(replies[0].right[1].bytes.buffer.byteLength).toBe(3e6);
});

test("tells a handler's failure from a peer that is gone", async () => {
  await using peer = await server();
  const connection = await peer.connect();
  expect((await connection.call("x", "fail", "no")).left).toMatchObject({ message: "no", unreachable: false });
  expect((await connection.call("x", "echo", () => {})).left).toMatchObject({ unreachable: false });
  const hanging = connection.call("x", "hang", null);
  await peer.close();
  expect((await hanging).left.unreachable).toBe(true);
  expect((await connection.call("x", "echo", 1)).left.unreachable).toBe(true);
});

test("handlers log through the application's logger", async () => {
  const lines = [];
  const logger = Logger.replace(
    Logger.defaultLogger,
    Logger.make(({ message }) => lines.push(...message)),
  );
  await using peer = await server({ runtime: await Effect.runPromise(Effect.provide(Effect.runtime(), logger)) });
  const connection = await peer.connect();
  await connection.call("x", "log", "called");
  expect(lines).toEqual(["called"]);
});

test("admits only holders of the application's token", async () => {
  await using peer = await server();
  await expect(peer.open({ ...pass, token: "other" })).rejects.toThrow("token does not match");
  await expect(peer.open({ ...pass, applicationId: "other" })).rejects.toThrow("not served here");
  expect(peer.accepted).toEqual([]);
});

test.each([
  ["failed its checksum", (socket) => socket.socket.write(Uint8Array.of(1, 0, 0, 0, 0, 0, 0, 0, 7))],
  ["malformed", (socket) => socket.write(new TextEncoder().encode("not a message"))],
  [
    "malformed",
    (socket) => new Connection(socket, { liveness: patient }).send("x", LaunchTasks.name, [{ taskId: "1" }]),
  ],
  ["silent", () => {}],
])("drops a peer for this reason, and serves the next: %s", async (reason, misbehave) => {
  await using peer = await server({ liveness: reason === "silent" ? { heartbeatMs: 50, timeoutMs: 500 } : patient });
  misbehave(await peer.open());
  expect(await peer.accepted[0].closed).toContain(reason);
  expect((await (await peer.connect()).call("x", "echo", 1)).right).toBe(1);
});

test("a plugin's endpoint refuses what is not a block id", async () => {
  await using scope = scoped();
  const transport = networkTransport("x", await scope.run(makeInProcessTransport), undefined);
  await scope.run(transport.serve("x", DescribeBlock, () => Effect.succeed("served")));
  const describe = (block) => scope.run(transport.call("x", DescribeBlock, block));
  for (const block of [null, { rddId: "../x", partition: 0 }])
    await expect(describe(block)).rejects.toThrow("malformed");
  expect(await describe({ rddId: 1, partition: 0 })).toBe("served");
});

const block = { rddId: 1, partition: 0 };
const location = { executorId: "0", mapIndex: 0, mapId: 0, bytes: 1.5 };
const shipment = { bytes: new Uint8Array(1), modules: [] };
const node = { rddId: 0, compute: { kind: "map", args: shipment }, inputs: [{ kind: "narrow", rddId: 1 }] };
const plan = { nodes: [node], sink: { kind: "count" }, modules: [] };
test.each([
  [GetObject, "plan", plan, { ...plan, nodes: [{ ...node, compute: null }] }],
  [GetObject, "broadcast", shipment, { ...shipment, bytes: "text" }],
  [GetObject, "frames", [shipment.bytes], ["text"]],
  [GetLineage, { planKey: "plan", rddId: 0 }, [node], [{ ...node, inputs: [{}] }]],
  [GetPartitionData, { planKey: "plan", rddId: 0, index: 0 }, shipment.bytes, ["text"]],
  [
    FetchShuffle,
    { shuffleId: 0, reducer: 0, mapIds: [0], offset: 0, maxBytes: 1 },
    [{ lost: "gone" }],
    [{ bytes: "" }],
  ],
  [GetShuffleBlocks, { shuffleId: 0, reducer: 0 }, [location], [{ ...location, mapId: "../x" }]],
  [LocatePeer, "0", [{ address: "127.0.0.1", port: 1 }], [{ port: "1" }]],
  [ListCode, "url", { stamp: undefined, parts: ["a"], links: [] }, { parts: [1], links: [] }],
  [DescribeBlock, block, { block, length: 1, stamp: 1 }, { length: 1 }],
])("a malformed reply fails its call, and only that call: %#", async (asked, request, sound, malformed) => {
  await using peer = await server();
  const replies = [malformed, 7, sound];
  await peer.run(peer.local.serve("x", asked, () => Effect.sync(() => replies.shift())));
  const connection = peer.connect();
  const call = () => peer.run(networkTransport("y", peer.local, () => connection).call("x", asked, request));
  for (const _ of [0, 1]) await expect(call()).rejects.toThrow(`A malformed reply to "${asked.name}"`);
  expect(await call()).toEqual(sound);
});

test("a task refuses a malformed reply that its executor passes on from the driver", async () => {
  const ask = (reply) => askDriverAsync({ callAsync: async () => reply }, AskIdentity, { refused: undefined });
  const lease = { identity: { accessKeyId: "key", region: undefined }, renewInMs: 1 };
  expect(await ask(lease)).toEqual(lease);
  for (const reply of [null, { ...lease, renewInMs: "1" }, { ...lease, identity: { endpoint: 7 } }])
    await expect(ask(reply)).rejects.toThrow('A malformed reply to "s3.identity"');
});

test("with TLS, a server that the authority did not sign is refused", async () => {
  using ours = temporaryFolder();
  using theirs = temporaryFolder();
  await using peer = await server({ tls: (await makeCertificate(ours.path)).tls });
  expect((await (await peer.connect()).call("x", "echo", new Uint8Array(5e6))).right).toHaveLength(5e6);
  await expect(peer.open(pass, (await makeCertificate(theirs.path)).tls)).rejects.toThrow(/certificate|signature/);
});

test("does not listen with a certificate that its callers would refuse", async () => {
  using folder = temporaryFolder();
  const { tls } = await makeCertificate(folder.path, "127.0.0.2");
  await expect(server({ tls })).rejects.toThrow(/at 127.0.0.1, but "ssl.cert" is for .*127.0.0.2. Set "cluster.host"/);
});
