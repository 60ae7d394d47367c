interface Appointment {
  readonly time: number;
  readonly order: number;
  readonly action: () => void;
}

function isBefore(a: Appointment, b: Appointment): boolean {
  return a.time < b.time || (a.time === b.time && a.order < b.order);
}

/** Virtual time, and the run's only source of chance. */
export class Clock {
  now = 0;
  private readonly heap: Appointment[] = [];
  private made = 0;
  private state: number;

  constructor(seed: number) {
    this.state = seed;
  }

  /** From 0 up to 1. */
  random(): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) | 0;
    return (this.state >>> 0) / 2 ** 32;
  }

  /** Actions with the same time happen in the order in which they were added. */
  at(time: number, action: () => void): void {
    const { heap } = this;
    const appointment = { time: Math.max(time, this.now), order: this.made++, action };
    let position = heap.length;
    for (; position > 0 && isBefore(appointment, heap[(position - 1) >> 1]); position = (position - 1) >> 1) {
      heap[position] = heap[(position - 1) >> 1];
    }
    heap[position] = appointment;
  }

  after(delayMs: number, action: () => void): void {
    this.at(this.now + delayMs, action);
  }

  /** Moves on to the next action and does it. Returns false when there is none. */
  advance(): boolean {
    const { heap } = this;
    const last = heap.pop();
    if (!last) return false;
    const next = heap[0] ?? last;
    let position = 0;
    for (let child = 1; child < heap.length; child = 2 * position + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[position] = heap[child];
      position = child;
    }
    if (heap.length > 0) heap[position] = last;
    this.now = next.time;
    next.action();
    return true;
  }
}
