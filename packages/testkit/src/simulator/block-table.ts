/** The driver's record of cached partitions. It goes on listing a dead executor until the driver hears of the loss. */
export class BlockTable {
  private readonly holders = new Map<string, Set<string>>();

  static key(rddId: number, partition: number): string {
    return `${rddId}/${partition}`;
  }

  locations(rddId: number, partition: number): string[] {
    return [...(this.holders.get(BlockTable.key(rddId, partition)) ?? [])];
  }

  add(key: string, executorId: string): void {
    this.holders.set(key, (this.holders.get(key) ?? new Set<string>()).add(executorId));
  }

  remove(key: string, executorId: string): void {
    this.holders.get(key)?.delete(executorId);
  }

  holdsBlocks(executorId: string): boolean {
    return this.holders.values().some((holders) => holders.has(executorId));
  }

  removeExecutor(executorId: string): void {
    for (const holders of this.holders.values()) holders.delete(executorId);
  }

  removeRdd(rddId: number): void {
    for (const key of this.holders.keys()) if (key.startsWith(`${rddId}/`)) this.holders.delete(key);
  }
}
