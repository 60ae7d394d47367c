import type { CommonAnswer, CommonRequest, ContainerStatus, MasterMachine, Orders } from "@hibana/cluster";

export const NODE = { cores: 8, memoryBytes: 64 * 2 ** 30 };
const TICKS_A_SECOND = 3;

/** A real master among model nodes. Everyone calls once a second, and at once when the master wakes them. */
export class SimulatedCluster<Request, Answer, Saved> {
  /** Only what the master itself has taken, and the requests that it has answered. */
  masterMs = 0;
  requests = 0;
  coresUsed = 0;
  readonly #master: MasterMachine<Request, Answer, Saved>;
  readonly #beats = new Map<string, () => void>();
  readonly #due = new Set<string>();
  /** Called when a node starts an application master. */
  onProgram: (container: ContainerStatus) => void = () => {};

  constructor(master: MasterMachine<Request, Answer, Saved>, nodes: number) {
    this.#master = master;
    for (let index = 0; index < nodes; index++) this.#addNode(`node-${index}`);
    this.settle();
  }

  ask(request: Request | CommonRequest): Answer | CommonAnswer {
    this.requests++;
    return this.#timed(() => this.#master.request(request)).answer;
  }

  /** A beat that gives true wants another at once. */
  join(id: string, beat: () => boolean): void {
    this.#beats.set(id, () => beat() && this.#due.add(id));
    this.#due.add(id);
  }

  settle(): void {
    for (const id of this.#due) {
      this.#due.delete(id);
      this.#beats.get(id)?.();
    }
  }

  passSecond(): void {
    for (const id of this.#beats.keys()) this.#due.add(id);
    for (let tick = 0; tick < TICKS_A_SECOND; tick++) {
      this.#timed(() => this.#master.tick(1000 / TICKS_A_SECOND));
      this.settle();
    }
  }

  #timed<Result>(decide: () => Result): Result {
    const start = performance.now();
    const result = decide();
    const commands = this.#master.takeCommands();
    this.masterMs += performance.now() - start;
    for (const command of commands) if (command._tag === "Wake") this.#due.add(command.id);
    return result;
  }

  #addNode(id: string): void {
    const worker = { id, instance: id, host: id, ...NODE };
    const held = new Map<string, ContainerStatus>();
    let sequence = 0;
    this.join(id, () => {
      const report = { worker, term: 1, sequence: sequence++, draining: false, containers: [...held.values()] };
      const answer = this.ask({ _tag: "WorkerBeat", ...report, owners: [] }) as Orders;
      for (const spec of answer.launch) {
        held.set(spec.id, spec);
        this.coresUsed += spec.cores;
        if (spec.launch._tag === "Manager" && spec.launch.program) this.onProgram(spec);
      }
      return answer.launch.length > 0;
    });
  }
}
