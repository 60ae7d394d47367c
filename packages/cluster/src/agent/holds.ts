import * as Effect from "effect/Effect";
import type { NodeAgent } from "./agent.ts";
import type { ContainerSpec, ContainerStatus } from "./container.ts";
import type { ContainerHost } from "./report.ts";

/**
 * Lets a node hold shares in which nothing runs, or nothing yet. They are reported as containers are, so that a new
 * leader learns of them and never gives them out twice.
 */
export class HoldingAgent implements ContainerHost {
  readonly #agent: NodeAgent;
  readonly #holds = new Map<string, ContainerStatus>();
  readonly #started = new Set<string>();
  readonly #inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1);
  readonly node: NodeAgent["node"];
  readonly pulse: NodeAgent["pulse"];

  constructor(agent: NodeAgent) {
    this.#agent = agent;
    this.node = agent.node;
    this.pulse = agent.pulse;
  }

  get draining(): boolean {
    return this.#agent.draining;
  }

  containers(): ContainerStatus[] {
    const all = new Map(this.#agent.containers().map((container) => [container.id, container]));
    for (const hold of this.#holds.values()) all.set(hold.id, { ...hold, exit: hold.exit ?? all.get(hold.id)?.exit });
    return [...all.values()];
  }

  owners(): string[] {
    return this.#agent.owners();
  }

  /** The master hears of it at once, as someone waits for that. */
  launch(spec: ContainerSpec): Effect.Effect<void> {
    const { id, ownerId, cores, memoryBytes, launch } = spec;
    const isHold = launch._tag === "Manager" && launch.program === undefined;
    const hold = Effect.sync(() => this.#holds.has(id) || this.#holds.set(id, { id, ownerId, cores, memoryBytes }));
    return Effect.andThen(isHold ? hold : this.#inTurn(this.#agent.launch(spec)), this.pulse.wake);
  }

  /** Runs a process in a share that is held for its owner. Gives whether there is such a share. */
  start(spec: ContainerSpec): Effect.Effect<boolean> {
    return Effect.suspend(() => {
      const hold = this.#holds.get(spec.id);
      const isWithin = hold && spec.cores <= hold.cores && spec.memoryBytes <= hold.memoryBytes;
      if (!isWithin || hold.exit || hold.ownerId !== spec.ownerId) return Effect.succeed(false);
      this.#started.add(spec.id);
      return Effect.as(this.#inTurn(this.#agent.launch(spec)), true);
    });
  }

  /** Whether the container was granted empty, rather than with a program. */
  isHold(containerId: string): boolean {
    return this.#holds.has(containerId);
  }

  kill(containerId: string, reason: string): void {
    const hold = this.#holds.get(containerId);
    if (hold && !this.#started.has(containerId)) {
      this.#holds.set(containerId, { ...hold, exit: { outcome: "stopped", reason } });
      this.pulse.wake();
    } else this.#agent.kill(containerId, reason);
  }

  acknowledge(containerId: string): void {
    this.#holds.delete(containerId);
    this.#started.delete(containerId);
    this.#agent.acknowledge(containerId);
  }

  removeOwner(ownerId: string): Effect.Effect<void> {
    return this.#agent.removeOwner(ownerId);
  }
}
