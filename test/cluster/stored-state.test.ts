import { afterAll, expect, test } from "bun:test";
import {
  ClusterState,
  GetStatus,
  MasterMachine,
  Messaging,
  masterChannel,
  messagingLayer,
  patiently,
  runMaster,
} from "@hibana/cluster";
import { mesosManager } from "@hibana/cluster-mesos";
import { standaloneManager } from "@hibana/cluster-standalone";
import { yarnManager } from "@hibana/cluster-yarn";
import { Config } from "@hibana/core";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as LogLevel from "effect/LogLevel";
import * as Schema from "effect/Schema";
import { scoped, startNats } from "../../packages/cluster/test/support.ts";

const nats = await startNats();
afterAll(nats[Symbol.asyncDispose]);

const Master = masterChannel(Schema.Null, Schema.Null);

async function join(manager) {
  const scope = scoped();
  const timeouts = { "master.leaseTimeout": 400, "worker.timeout": "1h" };
  const conf = { "cluster.secret": nats.secret, "yarn.maximumAmShare": 1, ...timeouts };
  const layer = Layer.provideMerge(messagingLayer({ manager, servers: [nats.server] }), Config.layer(conf));
  const context = await scope.run(Layer.build(layer));
  const run = (effect) => scope.run(Logger.withMinimumLogLevel(Effect.provide(effect, context), LogLevel.Warning));
  return { ...scope, run, messaging: Context.get(context, Messaging) };
}

// Each fixture holds the bucket that a master of 0.1.0 left, what its workers ran, and what its successor of the same
// release showed once they had reported.
test.each([
  ["standalone", standaloneManager],
  ["yarn", yarnManager],
  ["mesos", mesosManager],
])(
  "a %s master takes over from one of 0.1.0",
  async (name, manager) => {
    const { bucket, containers, status } = await Bun.file(
      `${import.meta.dir}/../fixtures/master-v1/${name}.json`,
    ).json();
    await using peer = await join(name);
    const { messaging, run } = peer;
    const store = await run(messaging.use((nats) => nats.jetstream().views.kv(`hibana-${name}`, { history: 1 })));
    for (const [key, value] of Object.entries(bucket)) await store.put(key, JSON.stringify(value));
    await run(Effect.forkScoped(manager.master));

    const killed = [];
    for (const [id, running] of Object.entries(containers)) {
      const worker = bucket[`record.worker.${id}`].value.info;
      const beat = { _tag: "WorkerBeat", worker, draining: false, containers: running, owners: [] };
      const { term } = await run(patiently(messaging.request(Master, { ...beat, term: 0, sequence: 0 })));
      expect(term).toBeGreaterThan(bucket.lease.value.term);
      const { answer } = await run(messaging.request(Master, { ...beat, term, sequence: 1 }));
      killed.push(...answer.kill.map(({ containerId }) => running.find(({ id }) => id === containerId).ownerId));
    }
    expect(killed).toEqual(["dying"]);
    const { jobs, nodes } = await run(patiently(messaging.request(GetStatus, null)));
    // Why a job waits is worked out afresh, and is no part of the stored state.
    const kept = (job) =>
      job.state === "waiting" ? { ...job, detail: expect.stringMatching(/^No worker has 4 cores|taking over/) } : job;
    expect(jobs).toMatchObject(status.jobs.map(kept));
    expect(nodes.toSorted((a, b) => a.id.localeCompare(b.id))).toEqual(status.nodes);
  },
  60_000,
);

test("a master that breaks an invariant steps down", async () => {
  await using peer = await join("broken");
  const start = (term, saved, policy) => {
    const cluster = new ClusterState(term, policy);
    const worker = cluster.addWorker({ id: "w", cores: 1, memoryBytes: 1 }, false);
    const tick = () => cluster.order(Object.assign(worker, { known: true }), undefined, { cores: 2, memoryBytes: 1 });
    return new MasterMachine(cluster, saved, { tick });
  };
  const error = await peer.run(Effect.flip(runMaster({ channel: Master, saved: Schema.Never, start })));
  expect(error.message).toMatch(/steps down.*broke its rule that a container goes where there is room\.$/);
}, 60_000);
