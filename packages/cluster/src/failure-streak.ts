/** Executors that have failed in a row, which is since one last reached the driver. */
export class FailureStreak {
  count = 0;
  #lastReason = "";
  #registered = 0;

  add(reason: string): void {
    this.count++;
    this.#lastReason = reason;
  }

  /** Takes how many executors have ever reached the driver. One more ends the streak. */
  noteRegistered(registered: number): void {
    if (registered > this.#registered) this.count = 0;
    this.#registered = registered;
  }

  /** An application that has an executor at work goes on, whatever becomes of the others. */
  isFatal(limit: number, connected: number): boolean {
    return this.count >= limit && connected === 0;
  }

  describe(where = ""): string {
    return `${this.count} executors in a row failed${where}. The last one: ${this.#lastReason}`;
  }
}
