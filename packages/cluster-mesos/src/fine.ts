import type { Loss } from "@hibana/cluster";
import { type ConnectedExecutor, Framework, type FrameworkOptions } from "./framework.ts";
import type { Events, Offer } from "./protocol.ts";
import { type Resize, Seat } from "./seat.ts";

/** How long an application at its cap keeps a core that its tasks refuse, before it tries for one elsewhere. */
const REFUSAL_PATIENCE_MS = 1000;

/**
 * Each agent has one executor, which keeps its memory and borrows a core for each task. When the task ends, the core
 * goes back, unless another task waits for it and the master would only offer it here again.
 */
export class FineFramework extends Framework {
  /** By agent. The one that has gone longest without a loan is first. */
  readonly #seats = new Map<string, Seat>();
  readonly #standingCores: number;
  readonly #resize: Resize;
  #contested = new Set<string>();
  #refusedSince: number | undefined;

  constructor(options: FrameworkOptions, standingCores: number, resize: Resize) {
    super(options);
    this.#standingCores = standingCores;
    this.#resize = resize;
  }

  override hear(events: Events): Loss[] {
    this.#contested = new Set(events.contested);
    const losses = super.hear(events);
    for (const [agentId, seat] of this.#seats) {
      seat.loans = seat.loans.filter((loan) => this.tasks.has(loan.id));
      seat.returning = Math.min(seat.returning, seat.loans.length);
      if (this.tasks.has(seat.executor.id)) continue;
      for (const loan of seat.loans) this.release(loan);
      this.#seats.delete(agentId);
    }
    return losses;
  }

  override review(executors: readonly ConnectedExecutor[], nowMs: number): void {
    super.review(executors, nowMs);
    this.#catchUp(executors);
    const isRefused = this.#isRefused();
    this.#refusedSince = isRefused ? (this.#refusedSince ?? nowMs) : undefined;
    let surplus = isRefused ? 0 : -this.#shortfall();
    if (this.#headroom() <= 0 && nowMs - (this.#refusedSince ?? nowMs) >= REFUSAL_PATIENCE_MS) surplus = Infinity;
    // Executors that are still starting give theirs back first.
    for (const seat of [...this.#seats.values()].sort((a, b) => Number(a.isOpen) - Number(b.isOpen))) {
      const idle = Math.max(0, Math.min(surplus, seat.spare, seat.kept));
      surplus -= idle;
      seat.returning += idle;
      if (this.#contested.delete(seat.executor.agentId) && seat.returning === 0 && seat.kept > 0) seat.returning = 1;
      for (const loan of seat.settle(this.#resize)) this.release(loan);
    }
  }

  wanted(): number {
    const elsewhere = this.#isRefused() ? this.#bareSeats().length : 0;
    const cores = Math.min(this.#headroom(), Math.max(0, this.#shortfall(), elsewhere));
    return Math.max(0, cores, this.#missingExecutors());
  }

  protected use(offers: readonly Offer[]): void {
    const order = new Map(Array.from(this.#seats.keys(), (agentId, index) => [agentId, index]));
    const turn = ({ agentId }: Offer): number => order.get(agentId) ?? order.size;
    const prefers = ({ host }: Offer): number => this.demand.preferredHosts.get(host) ?? 0;
    const rooms = offers.map((offer) => ({ ...offer })).sort((a, b) => prefers(b) - prefers(a) || turn(a) - turn(b));
    const bare = new Set(this.#isRefused() ? this.#bareSeats() : []);
    let shortfall = this.#shortfall();
    let headroom = this.#headroom();

    const seatAt = (room: (typeof rooms)[number], forTask: boolean): Seat | undefined => {
      const size = { cores: this.#standingCores, memoryBytes: this.options.executorMemoryBytes };
      const cores = Math.max(size.cores, forTask ? 1 : 0);
      if (this.#seats.size >= this.executorLimit || room.memoryBytes < size.memoryBytes) return undefined;
      if (cores > Math.min(room.cores, headroom)) return undefined;
      const seat = new Seat(this.launch(room, size));
      this.#seats.set(room.agentId, seat);
      room.cores -= size.cores;
      headroom -= size.cores;
      shortfall -= size.cores;
      return seat;
    };
    const borrow = (room: (typeof rooms)[number]): boolean => {
      const seat = this.#seats.get(room.agentId) ?? (shortfall > 0 ? seatAt(room, true) : undefined);
      if (!seat || seat.closing || room.cores < 1 || headroom < 1 || !(bare.delete(seat) || shortfall > 0))
        return false;
      seat.loans.push(this.launch(room, { cores: 1, memoryBytes: 0 }));
      this.#seats.delete(room.agentId);
      this.#seats.set(room.agentId, seat);
      room.cores--;
      headroom--;
      shortfall--;
      return true;
    };
    for (let open = rooms; open.length > 0; ) open = open.filter(borrow);
    for (const room of rooms) if (this.#missingExecutors() > 0 && !this.#seats.has(room.agentId)) seatAt(room, false);
  }

  #catchUp(executors: readonly ConnectedExecutor[]): void {
    const ids = new Map(executors.map(({ id, containerId }) => [containerId, id]));
    const { runningTasks, startedTasks, resizes } = this.demand;
    for (const seat of this.#seats.values()) {
      seat.executorId ??= ids.get(seat.executor.id);
      if (seat.executorId === undefined) continue;
      seat.closing ||= !ids.has(seat.executor.id);
      seat.running = startedTasks?.get(seat.executorId) ?? 0;
      seat.load = runningTasks.get(seat.executorId) ?? 0;
      seat.confirmed = resizes?.get(seat.executorId) ?? 0;
    }
  }

  #sum(count: (seat: Seat) => number): number {
    return this.#seats.values().reduce((sum, seat) => sum + count(seat), 0);
  }

  /** The tasks that have no core, less the cores that have no task. A task on a core that is going back has one. */
  #shortfall(): number {
    const queued = (seat: Seat): number =>
      Math.max(0, seat.load - Math.max(seat.running, seat.executor.cores + seat.kept));
    return this.demand.pendingTasks + this.#sum((seat) => queued(seat) - seat.spare);
  }

  #headroom(): number {
    return this.options.maxCores - this.#sum((seat) => seat.executor.cores + seat.loans.length);
  }

  /** Under dynamic allocation, executors that are due whether or not a task waits. */
  #missingExecutors(): number {
    return Math.min(this.executorLimit, this.options.initialExecutors ?? 0) - this.#seats.size;
  }

  /** Whether tasks wait although a core is free: they prefer another executor, or are excluded from that one. */
  #isRefused(): boolean {
    return this.demand.pendingTasks > 0 && this.#seats.values().some((seat) => seat.hasFreeCore);
  }

  #bareSeats(): Seat[] {
    return [...this.#seats.values()].filter((seat) => seat.isOpen && seat.spare === 0);
  }
}
