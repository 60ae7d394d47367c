/** Shares are fractions, so equal ones may differ by rounding. */
export const EPSILON = 1e-9;

export interface Tally {
  cores: number;
  memoryBytes: number;
}
export type Room = Readonly<Tally>;

export interface ExecutorAllowance {
  /** How many more cores and executors the application may have. */
  readonly cores: number;
  readonly executors: number;
  readonly executorCores: number | undefined;
  readonly executorMemoryBytes: number;
}

/**
 * For each worker, the cores of each executor to start there. Cores are given a whole executor at a time, or one at a
 * time when executors have no fixed size: to each worker in turn with `spreadOut`, and otherwise until it is full.
 */
export function placeExecutors(want: ExecutorAllowance, rooms: readonly Room[], spreadOut: boolean): number[][] {
  const step = want.executorCores ?? 1;
  const seats = rooms.map((room) => ({ ...room, executors: [] as number[] }));
  let { cores, executors } = want;

  function give(seat: (typeof seats)[number]): boolean {
    const isNew = want.executorCores !== undefined || seat.executors.length === 0;
    if (cores < step || seat.cores < step) return false;
    if (isNew && (executors < 1 || seat.memoryBytes < want.executorMemoryBytes)) return false;
    if (isNew) {
      executors--;
      seat.memoryBytes -= want.executorMemoryBytes;
      seat.executors.push(0);
    }
    seat.executors[seat.executors.length - 1] += step;
    seat.cores -= step;
    cores -= step;
    return true;
  }

  if (spreadOut) for (let open = seats; open.length > 0; ) open = open.filter(give);
  else for (const seat of seats) while (give(seat));
  return seats.map((seat) => seat.executors);
}

export function emptyTally(): Tally {
  return { cores: 0, memoryBytes: 0 };
}

export function addRoom(sum: Tally, room: Room, times = 1): void {
  sum.cores += times * room.cores;
  sum.memoryBytes += times * room.memoryBytes;
}

export function coresOf(rooms: { values(): IteratorObject<Room> }): number {
  return rooms.values().reduce((sum, room) => sum + room.cores, 0);
}

/** The larger of the fractions of the cluster's cores and memory that the rooms come to. */
export function dominantShare(total: Room, ...rooms: readonly Room[]): number {
  const sum = emptyTally();
  for (const room of rooms) addRoom(sum, room);
  return Math.max(sum.cores / (total.cores || 1), sum.memoryBytes / (total.memoryBytes || 1));
}

export function percentOf(share: number): number {
  return Math.round(share * 1000) / 10;
}

export function fits(need: Room, room: Room): boolean {
  return need.cores <= room.cores && need.memoryBytes <= room.memoryBytes;
}

export function describeRoom({ cores, memoryBytes }: Room): string {
  return `${cores} ${cores === 1 ? "core" : "cores"} and ${Math.ceil(memoryBytes / 2 ** 20)} MiB`;
}
