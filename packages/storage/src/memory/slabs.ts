import { advise, paging, runtime } from "@hibana/runtime";

/**
 * A large piece of memory that every thread can reach: a `SharedArrayBuffer`, or on Bun for Linux the address of a
 * mapping. Bun counts a buffer as live heap in each thread that holds it, and then lets garbage there grow to over three
 * times its size. Short-lived views on a mapping avoid that.
 */
export type Slab = SharedArrayBuffer | number;

/** Slabs are touched only as they are used, so their size costs nothing. */
export const SLAB_BYTES = 128 * 1024 * 1024;

const SMALL_PAGES_BYTES = 4 * 1024 * 1024;
const READ_AND_WRITE = 3;
const PRIVATE_AND_ANONYMOUS = 0x22;

/** Mappings are reused rather than unmapped, so that a thread that is slow to stop cannot crash the process. */
const spareMappings: number[] = [];

export function canReturnPages(): boolean {
  return paging() !== undefined;
}

export function createSlab(bytes: number): Slab {
  const calls = runtime.libc?.viewMemory && paging();
  if (!calls) return new SharedArrayBuffer(bytes);
  const address =
    spareMappings.pop() ?? Number(calls.mmap(0, SLAB_BYTES, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1, 0));
  if (!(address > 0)) throw new Error('The operating system refused more memory. Lower "executor.memory".');
  // The start is left out, so that small jobs stay small.
  advise(address, SMALL_PAGES_BYTES, SLAB_BYTES - SMALL_PAGES_BYTES, "useHugePages");
  return address;
}

export function viewOf(slab: Slab, offset: number, length: number): Uint8Array {
  if (typeof slab !== "number") return new Uint8Array(slab, offset, length);
  return new Uint8Array(runtime.libc?.viewMemory?.(slab, offset, length) as ArrayBuffer);
}

export function releaseSlab(slab: Slab, bytes: number): void {
  advise(slab, 0, bytes, "giveBack");
  if (typeof slab === "number") spareMappings.push(slab);
}
