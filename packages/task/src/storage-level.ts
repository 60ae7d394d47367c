export interface StorageLevel {
  readonly name: string;
  readonly useMemory: boolean;
  readonly useDisk: boolean;
  readonly useOffHeap: boolean;
  /** Whether the columns are compressed. */
  readonly compressed: boolean;
  readonly replicas: number;
}

function level(name: string): StorageLevel {
  return Object.freeze({
    name,
    useMemory: name.includes("MEMORY"),
    useDisk: name.includes("DISK"),
    useOffHeap: name === "OFF_HEAP",
    compressed: name.includes("_SER"),
    replicas: name.endsWith("_2") ? 2 : 1,
  });
}

const names = [
  "NONE",
  "DISK_ONLY",
  "DISK_ONLY_2",
  "MEMORY_ONLY",
  "MEMORY_ONLY_2",
  "MEMORY_ONLY_SER",
  "MEMORY_ONLY_SER_2",
  "MEMORY_AND_DISK",
  "MEMORY_AND_DISK_2",
  "MEMORY_AND_DISK_SER",
  "MEMORY_AND_DISK_SER_2",
  "OFF_HEAP",
] as const;

type Levels = { readonly [Name in (typeof names)[number]]: StorageLevel };

/** Where `persist` keeps partitions. */
export const StorageLevel: Levels = Object.freeze(
  Object.fromEntries(names.map((name) => [name, level(name)])),
) as Levels;
