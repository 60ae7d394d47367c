import process from "node:process";

/** The parts of Deno that are used here. */
interface DenoRuntime {
  readonly permissions: { querySync(permission: { name: "ffi" }): { state: string } };
  readonly UnsafePointer: { of(view: Uint8Array): unknown; value(pointer: unknown): bigint };
  dlopen(name: string, symbols: object): { symbols: Omit<Libc, "addressOf"> };
}

interface Libc {
  addressOf(view: Uint8Array): number;
  getpagesize(): number;
  madvise(address: bigint, length: bigint, advice: number): number;
}

const LIBC = "libc.so.6";
const MADV_DONTNEED = 4;
const deno = (globalThis as { Deno?: DenoRuntime }).Deno;
let libc: Libc | undefined;

function openLibc(): Libc {
  if (deno) {
    const { symbols } = deno.dlopen(LIBC, {
      getpagesize: { parameters: [], result: "i32" },
      madvise: { parameters: ["usize", "usize", "i32"], result: "i32" },
    });
    return { ...symbols, addressOf: (view) => Number(deno.UnsafePointer.value(deno.UnsafePointer.of(view))) };
  }
  const { dlopen, ptr } = process.getBuiltinModule("bun:ffi") as typeof import("bun:ffi");
  const { symbols } = dlopen(LIBC, {
    getpagesize: { args: [], returns: "i32" },
    madvise: { args: ["usize", "usize", "i32"], returns: "i32" },
  });
  return { ...symbols, addressOf: ptr };
}

export function canReturnPages(): boolean {
  return process.platform === "linux" && (!deno || deno.permissions.querySync({ name: "ffi" }).state === "granted");
}

/** Lets the operating system take back the physical memory behind a view. Its contents are lost. */
export function returnPages(view: Uint8Array): void {
  libc ??= openLibc();
  const pageBytes = libc.getpagesize();
  const address = libc.addressOf(view);
  const start = Math.ceil(address / pageBytes) * pageBytes;
  const end = Math.floor((address + view.length) / pageBytes) * pageBytes;
  if (start < end) libc.madvise(BigInt(start), BigInt(end - start), MADV_DONTNEED);
}
