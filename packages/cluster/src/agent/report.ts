import { randomUUID } from "node:crypto";
import { ClusterError, type Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { masterChannel, type Orders } from "../master/protocol.ts";
import { keepBeating, loggingOutages } from "../nats/heartbeat.ts";
import { Messaging } from "../nats/messaging.ts";
import type { NodeAgent } from "./agent.ts";

const Master = masterChannel(Schema.Never, Schema.Never);

function obey(agent: NodeAgent, orders: Orders, scope: Scope.Scope): Effect.Effect<void> {
  return Effect.gen(function* () {
    for (const containerId of orders.acknowledge) agent.acknowledge(containerId);
    for (const { containerId, reason } of orders.kill) agent.kill(containerId, reason);
    for (const spec of orders.launch) yield* agent.launch(spec);
    for (const ownerId of orders.remove)
      yield* Effect.forkIn(Effect.uninterruptible(agent.removeOwner(ownerId)), scope);
  });
}

/** Reports a node's containers to the master, and obeys the replies. */
export function serveAsWorker(agent: NodeAgent): Effect.Effect<never, ClusterError, Messaging | Config | Scope.Scope> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    const scope = yield* Effect.scope;
    const { id } = agent.node;
    const worker = { ...agent.node, instance: randomUUID() };
    let term = 0;
    let sequence = 0;

    const beat = Effect.gen(function* () {
      const report = { draining: agent.draining, containers: agent.containers(), owners: agent.owners() };
      const reply = yield* messaging.request(Master, {
        _tag: "WorkerBeat",
        worker,
        term,
        sequence: sequence++,
        ...report,
      });
      if (reply.term < term) return;
      if (reply.answer._tag === "Refused") return yield* new ClusterError({ message: reply.answer.reason });
      if (reply.answer._tag === "Orders") yield* obey(agent, reply.answer, scope);
      if (reply.term === term) return;
      term = reply.term;
      yield* Effect.logInfo(`Worker ${id} has joined the master of term ${term}.`);
      agent.pulse.wake();
    });

    // The last beat tells how the containers ended, and the farewell saves the master a timeout.
    const signOff = Effect.zipRight(beat, messaging.request(Master, { _tag: "WorkerLeft", worker }));
    yield* Effect.addFinalizer(() => Effect.ignore(signOff));
    return yield* keepBeating(id, agent.pulse, loggingOutages(beat));
  });
}
