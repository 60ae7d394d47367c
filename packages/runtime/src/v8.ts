let gc: (() => void) | undefined;

/** V8 shows its collector only to contexts that are made after the flag is set. */
export function collectGarbage(): void {
  if (!gc) process.getBuiltinModule("node:v8").setFlagsFromString("--expose-gc");
  gc ??= process.getBuiltinModule("node:vm").runInNewContext("gc") as () => void;
  gc();
}

export function heapUse(): { usedBytes: number; limitBytes: number } {
  const { used_heap_size, heap_size_limit } = process.getBuiltinModule("node:v8").getHeapStatistics();
  return { usedBytes: used_heap_size, limitBytes: heap_size_limit };
}
