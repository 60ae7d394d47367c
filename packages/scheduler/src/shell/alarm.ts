import { clearTimeout, setTimeout } from "node:timers";

/** Milliseconds since 1970, on a clock that never goes back. */
export function now(): number {
  return performance.timeOrigin + performance.now();
}

/** One timer that may ring early, so that it seldom needs to be set again. */
export class Alarm {
  private timer: NodeJS.Timeout | undefined;
  private ringsAt = Infinity;
  private readonly ring: () => void;

  constructor(ring: () => void) {
    this.ring = ring;
  }

  set(time: number, keepsProcessAlive: boolean): void {
    if (time < this.ringsAt) {
      this.clear();
      this.ringsAt = time;
      this.timer = setTimeout(
        () => {
          this.clear();
          this.ring();
        },
        Math.max(1, Math.ceil(time - now())),
      );
    }
    if (keepsProcessAlive) this.timer?.ref();
    else this.timer?.unref();
  }

  clear(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.ringsAt = Infinity;
  }
}
