import { advise } from "@hibana/runtime";

export type NumericArray = Uint8Array | Uint16Array | Int32Array | Float64Array | BigInt64Array;

export interface ArrayType<Values> {
  readonly BYTES_PER_ELEMENT: number;
  new (length: number): Values;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): Values;
}

export function typeOf<Values extends NumericArray>(array: Values): ArrayType<Values> {
  return array.constructor as ArrayType<Values>;
}

/** Rounds up to a multiple of 8, so that any typed array can view what follows. */
export function aligned(bytes: number): number {
  return bytes + (-bytes & 7);
}

export function bytesOf(array: ArrayBufferView, byteLength: number = array.byteLength): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset, byteLength);
}

export function viewOf(array: ArrayBufferView): DataView {
  return new DataView(array.buffer, array.byteOffset, array.byteLength);
}

const SMALLEST_POOLED_BYTES = 1 << 16;
const SMALLEST_HUGE_BYTES = 16 << 20;
const MAX_FORESEEN_BYTES = 1 << 30;

/** Large buffers are reused, because touching fresh pages costs more than most of the work done on them. */
const spare: ArrayBuffer[] = [];
let spareBytes = 0;
let spareLimitBytes = 32 << 20;

/** How much memory this thread may keep for reuse. */
export function limitSpareBytes(bytes: number): void {
  spareLimitBytes = bytes;
  while (spareBytes > spareLimitBytes) {
    const oldest = spare.shift() as ArrayBuffer;
    spareBytes -= oldest.byteLength;
    // Detaching frees it now; the collector might take seconds.
    oldest.transfer(0);
  }
}

/** Whether an array of this size is a small matter, given the memory that this thread has. */
export function isSmallArray(bytes: number): boolean {
  return bytes <= spareLimitBytes / 8;
}

/** A larger one would push out all the others. */
const isWorthKeeping = (bytes: number): boolean => bytes <= spareLimitBytes / 2;

function freshBuffer(bytes: number): ArrayBuffer {
  const buffer = new ArrayBuffer(bytes);
  if (bytes >= SMALLEST_HUGE_BYTES) advise(buffer, 0, bytes, "useHugePages");
  return buffer;
}

/** A long-lived array with arbitrary contents. Hand it to `recycle` afterwards. */
export function allocate<Values extends NumericArray>(type: ArrayType<Values>, length: number): Values {
  const bytes = length * type.BYTES_PER_ELEMENT;
  if (bytes < SMALLEST_POOLED_BYTES) return new type(length);
  const capacity = 2 ** Math.ceil(Math.log2(bytes));
  const index = spare.findLastIndex((buffer) => buffer.byteLength === capacity);
  if (index < 0) return new type(freshBuffer(capacity), 0, length);
  spareBytes -= capacity;
  return new type(spare.splice(index, 1)[0], 0, length);
}

/** The array must come from `allocate` or `withRoom`, and no view of it may be used again. */
export function recycle(array: NumericArray): void {
  if (array.byteLength < SMALLEST_POOLED_BYTES) return;
  const buffer = array.buffer as ArrayBuffer;
  if (isWorthKeeping(buffer.byteLength)) spare.push(buffer);
  else spare.unshift(buffer);
  spareBytes += buffer.byteLength;
  limitSpareBytes(spareLimitBytes);
}

/** The same array, or a larger or wider one that starts with its first `used` elements. */
export function withRoom<Values extends NumericArray>(
  array: Values,
  used: number,
  needed: number,
  type: ArrayType<Values> = typeOf(array),
): Values {
  if (needed <= array.length && type === typeOf(array)) return array;
  const length = 2 ** Math.ceil(Math.log2(Math.max(needed, 16)));
  const bytes = length * type.BYTES_PER_ELEMENT;
  const isHuge = bytes >= SMALLEST_HUGE_BYTES && !isWorthKeeping(bytes);
  if (isHuge && type === typeOf(array) && bytes <= array.buffer.byteLength) return new type(array.buffer, 0, length);
  // Pages cost nothing until they are touched, so a huge array gets room to grow where it is.
  const foreseen = Math.max(bytes, Math.min(4 * bytes, MAX_FORESEEN_BYTES));
  const larger = isHuge ? new type(freshBuffer(foreseen), 0, length) : allocate(type, length);
  larger.set(array.subarray(0, used) as never);
  recycle(array);
  return larger;
}

export function sequence(from: number, to: number, into: Int32Array = new Int32Array(to - from)): Int32Array {
  for (let i = from; i < to; i++) into[i - from] = i;
  return into;
}

/** Copies short ranges faster than `set(subarray())`, which allocates. */
export function copyBytes(source: DataView, from: number, target: DataView, to: number, length: number): void {
  if (length > 256) {
    new Uint8Array(target.buffer, target.byteOffset + to, length).set(
      new Uint8Array(source.buffer, source.byteOffset + from, length),
    );
  } else if (length >= 4) {
    const last = length - 4;
    for (let i = 0; i < last; i += 4) target.setInt32(to + i, source.getInt32(from + i, true), true);
    target.setInt32(to + last, source.getInt32(from + last, true), true);
  } else {
    for (let i = 0; i < length; i++) target.setUint8(to + i, source.getUint8(from + i));
  }
}
