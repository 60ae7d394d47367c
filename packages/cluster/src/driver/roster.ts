import { type ClusterEvent, type Demand, Forget, type Garbage } from "@hibana/core";
import type { Endpoint } from "@hibana/task";
import * as Either from "effect/Either";
import type { ContainerExit } from "../agent/container.ts";
import { Connection, connectTo, type LinkOptions } from "../link/connection.ts";
import type { FramedSocket } from "../link/frames.ts";
import type { Registration } from "../link/registration.ts";
import { KEEPER, KeepFiles, PeerLost, ResizeExecutor, StopExecutor } from "../link/requests.ts";
import type { Place } from "../link/sockets.ts";

/** A lost executor's tasks wait this long at most for its worker to pick up. */
const KEEPER_TIMEOUT_MS = 2000;

export interface RosterOptions extends LinkOptions {
  /** Whether all map output is on disk, where a worker can serve it. */
  readonly keepsShuffleFiles: boolean;
  emit(event: ClusterEvent): void;
}

export interface LinkedExecutor extends Registration {
  readonly id: string;
}

interface Member extends LinkedExecutor {
  readonly connection: Connection;
  readonly route: Promise<Connection>;
  phase: "starting" | "running" | "draining" | "stopping";
  /** The manager's word on why it is gone. */
  verdict?: ContainerExit;
}

/** The driver's record of its executors, from their first message until they and their files are gone. */
export class Roster {
  /** How many have ever become ready. */
  registered = 0;
  /** For a manager that learns why executors end. Called when one has gone, it resolves after `abandon` has said why. */
  awaitVerdict: ((containerId: string) => Promise<void>) | undefined;
  readonly #options: RosterOptions;
  readonly #members = new Map<string, Member>();
  /** Executors that have gone, and the workers that serve their files. */
  readonly #kept = new Map<string, Kept>();
  #runningTasks: Demand["runningTasks"] = new Map();
  #nextId = 0;
  #closing = false;

  constructor(options: RosterOptions) {
    this.#options = options;
  }

  executors(): LinkedExecutor[] {
    return [...this.#members.values()].filter((member) => member.phase === "running");
  }

  /** Gives the new executor's id. */
  admit(socket: FramedSocket, registration: Registration): string {
    if (this.#closing) throw new Error("The application is stopping.");
    const id = String(this.#nextId++);
    const connection = new Connection(socket, this.#options);
    const member: Member = { ...registration, id, connection, route: Promise.resolve(connection), phase: "starting" };
    this.#members.set(id, member);
    connection.closed.then((reason) => this.#bury(member, reason));
    return id;
  }

  ready(id: string): void {
    const member = this.#members.get(id);
    if (member?.phase !== "starting") return;
    member.phase = "running";
    this.registered++;
    const { host, rack, cores, memoryBytes } = member;
    this.#options.emit({ _tag: "ExecutorAdded", executor: { id, host, rack, cores, memoryBytes } });
  }

  readonly route = (id: string): Promise<Connection> =>
    this.#members.get(id)?.route ?? Promise.reject(new Error("it was lost"));

  locate(id: string): Place[] {
    const member = this.#members.get(id);
    const places = member
      ? [member.place, this.#options.keepsShuffleFiles && member.keeper]
      : [this.#kept.get(id)?.place];
    return places.filter((place) => !!place);
  }

  /** `threads` may stay above `cores` for tasks that the scheduler launches before it hears of this. */
  resize(id: string, cores: number, threads = cores): void {
    const member = this.#members.get(id);
    if (member?.phase !== "running") return;
    this.#tell(member, ResizeExecutor, threads);
    this.#options.emit({ _tag: "ExecutorResized", executorId: id, cores });
  }

  /** Gives it no more tasks, and stops it once it has none. */
  drain(id: string): void {
    const member = this.#members.get(id);
    if (member?.phase !== "running") return;
    member.phase = "draining";
    this.#options.emit({ _tag: "ExecutorResized", executorId: id, cores: 0 });
    this.noteDemand(this.#runningTasks);
  }

  noteDemand(runningTasks: Demand["runningTasks"]): void {
    this.#runningTasks = runningTasks;
    for (const { id, phase } of this.#members.values())
      if (phase === "draining" && !runningTasks.get(id)) this.stop(id);
  }

  stop(id: string): void {
    const member = this.#members.get(id);
    if (!member || member.phase === "stopping") return;
    if (member.phase === "starting") member.connection.close("it was not needed");
    else member.phase = "stopping";
    this.#tell(member, StopExecutor, null);
  }

  /** For an executor that cannot close its own connection, such as one whose machine has gone. */
  abandon(containerId: string, reason: string, outcome: ContainerExit["outcome"] = "stopped"): void {
    for (const member of this.#members.values()) {
      if (member.containerId !== containerId) continue;
      member.verdict = { outcome, reason };
      member.connection.close(reason);
    }
  }

  forgetKept(garbage: Garbage): void {
    for (const [id, { connection }] of this.#kept) connection.send(id, Forget.name, garbage);
  }

  /** Stops every executor, and resolves when they have gone. */
  close(): Promise<unknown> {
    this.#closing = true;
    for (const { connection } of this.#kept.values()) connection.close("the application stopped");
    for (const id of this.#members.keys()) this.stop(id);
    return Promise.all([...this.#members.values()].map((member) => member.connection.closed));
  }

  #tell<Request>(member: Member, endpoint: Endpoint<Request>, request: Request): void {
    member.route.then((connection) => connection.send(member.id, endpoint.name, request));
  }

  async #bury(member: Member, closedBecause: string): Promise<void> {
    const wasKnown = member.phase !== "starting";
    const wasAsked = member.phase === "stopping";
    member.phase = "stopping";
    const verdict = wasKnown && !member.verdict && !this.#closing && this.awaitVerdict?.(member.containerId);
    if (verdict && !wasAsked) {
      // A task that it was given now would share the blame.
      this.#options.emit({ _tag: "ExecutorResized", executorId: member.id, cores: 0 });
      await verdict;
    }
    const kept = wasKnown && !member.verdict && !this.#closing ? await this.#askKeeper(member) : undefined;
    this.#members.delete(member.id);
    if (!wasKnown || this.#closing) return kept?.connection.close("the application stopped");
    const exit = member.verdict ?? kept?.exit ?? { outcome: "stopped", reason: closedBecause };
    const survive = kept !== undefined && this.#options.keepsShuffleFiles;
    const reason = wasAsked ? "it was released" : exit.outcome === "finished" ? closedBecause : exit.reason;
    this.#announceLoss(member.id, reason, !wasAsked && exit.outcome === "failed", survive);
    if (!survive) return kept?.connection.close("it has nothing to serve");
    this.#kept.set(member.id, kept);
    const keeperLost = await kept.connection.closed;
    this.#kept.delete(member.id);
    if (!this.#closing) this.#announceLoss(member.id, `its worker was lost: ${keeperLost}`, false, false);
  }

  #announceLoss(executorId: string, reason: string, causedByApplication: boolean, shuffleFilesSurvive: boolean): void {
    for (const other of this.#members.values()) if (other.phase !== "starting") this.#tell(other, PeerLost, executorId);
    this.#options.emit({ _tag: "ExecutorLost", executorId, reason, causedByApplication, shuffleFilesSurvive });
  }

  async #askKeeper({ keeper: place, containerId, id }: Member): Promise<Kept | undefined> {
    const connection = place && (await connectTo(place, this.#options, KEEPER_TIMEOUT_MS).catch(() => undefined));
    if (!place || !connection) return undefined;
    const answer = await connection.call(KEEPER, KeepFiles.name, { containerId, executorId: id });
    if (Either.isRight(answer)) return { place, connection, exit: answer.right as ContainerExit };
    connection.close("it does not know the executor");
    return undefined;
  }
}

interface Kept {
  readonly place: Place;
  readonly connection: Connection;
  readonly exit: ContainerExit;
}
