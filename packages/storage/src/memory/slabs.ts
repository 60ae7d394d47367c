import { orElse, runtime } from "@hibana/runtime";

/**
 * A large piece of memory that every thread can reach: a `SharedArrayBuffer`, or on Bun for Linux the address of a
 * mapping. Bun counts a buffer as live heap in each thread that holds it, and then lets garbage there grow to over three
 * times its size. Short-lived views on a mapping avoid that.
 */
export type Slab = SharedArrayBuffer | number;

/** Slabs are touched only as they are used, so their size costs nothing. */
export const SLAB_BYTES = 128 * 1024 * 1024;

interface Paging {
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
let opened: [Paging | undefined] | undefined;

/** Nothing without glibc, as on Alpine, or on a runtime that cannot call it. Slabs are then plain shared buffers. */
function paging(): Paging | undefined {
  const open = (): Paging | undefined =>
    runtime.libc?.open({
      getpagesize: { parameters: [], result: "i32" },
      madvise: { parameters: ["usize", "usize", "i32"], result: "i32" },
      mmap: { parameters: ["usize", "usize", "i32", "i32", "i32", "i64"], result: "i64" },
    });
  opened ??= [process.platform === "linux" ? orElse(open) : undefined];
  return opened[0];
}

export function canReturnPages(): boolean {
  return paging() !== undefined;
}

export function createSlab(bytes: number): Slab {
  const calls = runtime.libc?.viewMemory && paging();
  if (!calls) return new SharedArrayBuffer(bytes);
  const address =
    spareMappings.pop() ?? Number(calls.mmap(0, SLAB_BYTES, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1, 0));
  if (!(address > 0)) throw new Error('The operating system refused more memory. Lower "executor.memory".');
  // Huge pages mean far fewer faults and address lookups. The start is left out, so that small jobs stay small.
  calls.madvise(BigInt(address + SMALL_PAGES_BYTES), BigInt(SLAB_BYTES - SMALL_PAGES_BYTES), MADV_HUGEPAGE);
  return address;
}

export function viewOf(slab: Slab, offset: number, length: number): Uint8Array {
  if (typeof slab !== "number") return new Uint8Array(slab, offset, length);
  return new Uint8Array(runtime.libc?.viewMemory?.(slab, offset, length) as ArrayBuffer);
}

/** Lets the operating system take back the physical memory behind part of a slab. Its contents are lost. */
export function returnPages(slab: Slab, offset: number, length: number): void {
  const calls = paging();
  if (!calls || !runtime.libc) return;
  const pageBytes = calls.getpagesize();
  const address = (typeof slab === "number" ? slab : runtime.libc.addressOf(new Uint8Array(slab))) + offset;
  const start = Math.ceil(address / pageBytes) * pageBytes;
  const end = Math.floor((address + length) / pageBytes) * pageBytes;
  if (start < end) calls.madvise(BigInt(start), BigInt(end - start), MADV_DONTNEED);
}

export function releaseSlab(slab: Slab, bytes: number): void {
  returnPages(slab, 0, bytes);
  if (typeof slab === "number") spareMappings.push(slab);
}
