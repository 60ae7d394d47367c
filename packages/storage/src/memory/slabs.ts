import { runtime } from "@hibana/runtime";

/**
 * A large piece of memory that every thread can reach: a `SharedArrayBuffer`, or on Bun for Linux the address of a
 * mapping. Bun counts a buffer as live heap in each thread that holds it, and then lets garbage there grow to over three
 * times its size. Short-lived views on a mapping avoid that.
 */
export type Slab = SharedArrayBuffer | number;

/** Slabs are touched only as they are used, so their size costs nothing. */
export const SLAB_BYTES = 128 * 1024 * 1024;

interface Libc {
  getpagesize(): number;
  madvise(address: bigint, length: bigint, advice: number): number;
  mmap(address: 0, length: number, protection: number, flags: number, file: -1, offset: 0): bigint;
}

const SMALL_PAGES_BYTES = 4 * 1024 * 1024;
const READ_AND_WRITE = 3;
const PRIVATE_AND_ANONYMOUS = 0x22;
const MADV_DONTNEED = 4;
const MADV_HUGEPAGE = 14;

/** Mappings are reused rather than unmapped, so that a thread that is slow to stop cannot crash the process. */
const spareMappings: number[] = [];
let libc: Libc | undefined;

function loadLibc(): Libc {
  libc ??= runtime.openLibc<Libc>({
    getpagesize: { parameters: [], result: "i32" },
    madvise: { parameters: ["usize", "usize", "i32"], result: "i32" },
    mmap: { parameters: ["usize", "usize", "i32", "i32", "i32", "i64"], result: "i64" },
  });
  return libc;
}

export function canReturnPages(): boolean {
  return process.platform === "linux" && runtime.canCallLibc();
}

export function createSlab(bytes: number): Slab {
  if (!runtime.viewMemory || !canReturnPages()) return new SharedArrayBuffer(bytes);
  const address =
    spareMappings.pop() ?? Number(loadLibc().mmap(0, SLAB_BYTES, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1, 0));
  if (!(address > 0)) throw new Error('The operating system refused more memory. Lower "executor.memory".');
  // Huge pages mean far fewer faults and address lookups. The start is left out, so that small jobs stay small.
  loadLibc().madvise(BigInt(address + SMALL_PAGES_BYTES), BigInt(SLAB_BYTES - SMALL_PAGES_BYTES), MADV_HUGEPAGE);
  return address;
}

export function viewOf(slab: Slab, offset: number, length: number): Uint8Array {
  if (typeof slab !== "number") return new Uint8Array(slab, offset, length);
  return new Uint8Array(runtime.viewMemory?.(slab, offset, length) as ArrayBuffer);
}

/** Lets the operating system take back the physical memory behind part of a slab. Its contents are lost. */
export function returnPages(slab: Slab, offset: number, length: number): void {
  if (!canReturnPages()) return;
  const { getpagesize, madvise } = loadLibc();
  const pageBytes = getpagesize();
  const address = (typeof slab === "number" ? slab : runtime.addressOf(new Uint8Array(slab))) + offset;
  const start = Math.ceil(address / pageBytes) * pageBytes;
  const end = Math.floor((address + length) / pageBytes) * pageBytes;
  if (start < end) madvise(BigInt(start), BigInt(end - start), MADV_DONTNEED);
}

export function releaseSlab(slab: Slab, bytes: number): void {
  returnPages(slab, 0, bytes);
  if (typeof slab === "number") spareMappings.push(slab);
}
