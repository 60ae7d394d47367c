let gc: (() => void) | undefined;

/** V8 shows its collector only to contexts that are made after the flag is set. */
export function collectGarbage(): void {
  if (!gc) process.getBuiltinModule("node:v8").setFlagsFromString("--expose-gc");
  gc ??= process.getBuiltinModule("node:vm").runInNewContext("gc") as () => void;
  gc();
}
