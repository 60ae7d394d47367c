import process from "node:process";

/**
 * A large piece of memory that every thread can reach: a `SharedArrayBuffer`, or on Bun for Linux the address of a
 * mapping. Bun counts a buffer as live heap in each thread that holds it, and then lets garbage there grow to over three
 * times its size. Short-lived views on a mapping avoid that.
 */
export type Slab = SharedArrayBuffer | number;

/** Slabs are touched only as they are used, so their size costs nothing. */
export const SLAB_BYTES = 128 * 1024 * 1024;

/** The parts of Deno that are used here. */
interface DenoRuntime {
  readonly permissions: { querySync(permission: { name: "ffi" }): { state: string } };
  readonly UnsafePointer: { of(view: Uint8Array): unknown; value(pointer: unknown): bigint };
  dlopen(name: string, symbols: object): { symbols: Pick<Libc, "getpagesize" | "madvise"> };
}

interface Libc {
  addressOf(view: Uint8Array): number;
  getpagesize(): number;
  madvise(address: bigint, length: bigint, advice: number): number;
  mmap?(address: 0, length: number, protection: number, flags: number, file: -1, offset: 0): bigint;
}

const SMALL_PAGES_BYTES = 4 * 1024 * 1024;
const LIBC = "libc.so.6";
const READ_AND_WRITE = 3;
const PRIVATE_AND_ANONYMOUS = 0x22;
const MADV_DONTNEED = 4;
const MADV_HUGEPAGE = 14;

const deno = (globalThis as { Deno?: DenoRuntime }).Deno;
/** Mappings are reused rather than unmapped, so that a thread that is slow to stop cannot crash the process. */
const spareMappings: number[] = [];
let libc: Libc | undefined;

function bunFfi(): typeof import("bun:ffi") {
  return process.getBuiltinModule("bun:ffi") as typeof import("bun:ffi");
}

function openLibc(): Libc {
  if (deno) {
    const { symbols } = deno.dlopen(LIBC, {
      getpagesize: { parameters: [], result: "i32" },
      madvise: { parameters: ["usize", "usize", "i32"], result: "i32" },
    });
    return { ...symbols, addressOf: (view) => Number(deno.UnsafePointer.value(deno.UnsafePointer.of(view))) };
  }
  const { symbols } = bunFfi().dlopen(LIBC, {
    getpagesize: { args: [], returns: "i32" },
    madvise: { args: ["usize", "usize", "i32"], returns: "i32" },
    mmap: { args: ["usize", "usize", "i32", "i32", "i32", "i64"], returns: "i64" },
  });
  return { ...symbols, addressOf: bunFfi().ptr };
}

function loadLibc(): Libc {
  libc ??= openLibc();
  return libc;
}

export function canReturnPages(): boolean {
  return process.platform === "linux" && (!deno || deno.permissions.querySync({ name: "ffi" }).state === "granted");
}

export function createSlab(bytes: number): Slab {
  if (deno || !canReturnPages()) return new SharedArrayBuffer(bytes);
  const address =
    spareMappings.pop() ?? Number(loadLibc().mmap?.(0, SLAB_BYTES, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1, 0));
  if (!(address > 0)) throw new Error('The operating system refused more memory. Lower "executor.memory".');
  // Huge pages mean far fewer faults and address lookups. The start is left out, so that small jobs stay small.
  loadLibc().madvise(BigInt(address + SMALL_PAGES_BYTES), BigInt(SLAB_BYTES - SMALL_PAGES_BYTES), MADV_HUGEPAGE);
  return address;
}

export function viewOf(slab: Slab, offset: number, length: number): Uint8Array {
  if (typeof slab !== "number") return new Uint8Array(slab, offset, length);
  return new Uint8Array(bunFfi().toArrayBuffer(slab as import("bun:ffi").Pointer, offset, length));
}

/** Lets the operating system take back the physical memory behind part of a slab. Its contents are lost. */
export function returnPages(slab: Slab, offset: number, length: number): void {
  if (!canReturnPages()) return;
  const { addressOf, getpagesize, madvise } = loadLibc();
  const pageBytes = getpagesize();
  const address = (typeof slab === "number" ? slab : addressOf(new Uint8Array(slab))) + offset;
  const start = Math.ceil(address / pageBytes) * pageBytes;
  const end = Math.floor((address + length) / pageBytes) * pageBytes;
  if (start < end) madvise(BigInt(start), BigInt(end - start), MADV_DONTNEED);
}

export function releaseSlab(slab: Slab, bytes: number): void {
  returnPages(slab, 0, bytes);
  if (typeof slab === "number") spareMappings.push(slab);
}
