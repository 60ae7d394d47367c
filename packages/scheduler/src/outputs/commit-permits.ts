/** Which task may commit each of a stage's partitions. It lasts through all of the stage's attempts. */
export class CommitPermits {
  /** Whether some output may have been committed. */
  everGranted = false;
  private readonly holders = new Map<number, number>();

  request(partition: number, taskId: number): boolean {
    if (!this.holders.has(partition)) this.holders.set(partition, taskId);
    this.everGranted = true;
    return this.holders.get(partition) === taskId;
  }

  taskFailed(partition: number, taskId: number): void {
    if (this.holders.get(partition) === taskId) this.holders.delete(partition);
  }
}
