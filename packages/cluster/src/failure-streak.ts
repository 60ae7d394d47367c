/** Executors that have failed in a row, which is since one last reached the driver: in all, or place by place. */
export class FailureStreak {
  limit: number;
  #lastReason = "";
  readonly #counts = new Map<string, number>();
  #registered = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  /** Gives the length of the streak. */
  add(reason: string, place = ""): number {
    const count = (this.#counts.get(place) ?? 0) + 1;
    this.#counts.set(place, count);
    this.#lastReason = reason;
    return count;
  }

  end(place = ""): void {
    this.#counts.delete(place);
  }

  /** Takes how many executors have ever reached the driver. One more ends the streak. */
  noteRegistered(registered: number): void {
    if (registered > this.#registered) this.end();
    this.#registered = registered;
  }

  isAtLimit(place = ""): boolean {
    return (this.#counts.get(place) ?? 0) >= this.limit;
  }

  placesAtLimit(): string[] {
    return [...this.#counts.keys().filter((place) => this.isAtLimit(place))];
  }

  /** Whether no place is left to try. An application that has an executor at work goes on all the same. */
  isFatal(connected: number, places = 1): boolean {
    return connected === 0 && this.placesAtLimit().length >= places;
  }

  /** Streaks that are counted by place differ in length, so for those it names the limit. */
  describe(where = ""): string {
    return `${this.#counts.get("") ?? this.limit} executors in a row failed${where}. The last one: ${this.#lastReason}`;
  }
}
