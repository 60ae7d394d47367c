import type { Clock } from "./clock.ts";

const LATENCY_MS = 0.2;

/** Carries messages between the driver and executors. */
export class Network {
  /** While this is above 0, each message takes its own random time, so messages overtake one another. */
  extraDelayMs = 0;
  duplicating = false;
  /** Executors whose messages are dropped, in both directions. */
  readonly cutOff = new Set<string>();
  private readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  send(executorId: string, deliver: () => void): void {
    if (this.cutOff.has(executorId)) return;
    this.clock.after(LATENCY_MS + this.extraDelayMs * this.clock.random(), deliver);
    if (this.duplicating) this.clock.after(LATENCY_MS + 100 * this.clock.random(), deliver);
  }
}
