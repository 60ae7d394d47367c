import { runtime } from "./current.ts";
import { orElse } from "./or-else.ts";

interface Paging {
  getpagesize(): number;
  madvise(address: bigint, length: bigint, advice: number): number;
  mmap(address: 0, length: number, protection: number, flags: number, file: -1, offset: 0): bigint;
}

/** `giveBack` lets the operating system take the memory, whose contents are lost. Huge pages mean far fewer faults and address lookups. */
const ADVICE = { giveBack: 4, useHugePages: 14 };

let opened: [Paging | undefined] | undefined;

/** Nothing where the C library cannot be opened, or the runtime cannot call it. */
export function paging(): Paging | undefined {
  const open = (): Paging | undefined =>
    runtime.libc?.open({
      getpagesize: { parameters: [], result: "i32" },
      madvise: { parameters: ["usize", "usize", "i32"], result: "i32" },
      mmap: { parameters: ["usize", "usize", "i32", "i32", "i32", "i64"], result: "i64" },
    });
  opened ??= [process.platform === "linux" ? orElse(open) : undefined];
  return opened[0];
}

/** Applies to the whole pages within part of a buffer, or of the mapping at an address. */
export function advise(
  memory: ArrayBufferLike | number,
  offset: number,
  length: number,
  advice: keyof typeof ADVICE,
): void {
  const calls = paging();
  if (!calls || !runtime.libc) return;
  const pageBytes = calls.getpagesize();
  const address = (typeof memory === "number" ? memory : runtime.libc.addressOf(new Uint8Array(memory))) + offset;
  const start = Math.ceil(address / pageBytes) * pageBytes;
  const end = Math.floor((address + length) / pageBytes) * pageBytes;
  if (start < end) calls.madvise(BigInt(start), BigInt(end - start), ADVICE[advice]);
}
