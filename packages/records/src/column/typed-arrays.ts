import { Buffer } from "node:buffer";
import { generate, memoized } from "../generate.ts";
import { Column, Kind } from "./column.ts";

const TYPES = [
  Uint8Array,
  Int8Array,
  Uint8ClampedArray,
  Uint16Array,
  Int16Array,
  Uint32Array,
  Int32Array,
  Float16Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
] as unknown as readonly Uint8ArrayConstructor[];

export const typedArrayNames: ReadonlyMap<object | null, string> = new Map<object, string>([
  ...TYPES.map((type): [object, string] => [type.prototype, type.name]),
  [Buffer.prototype, "Buffer"],
]);

function typeNamed(name: string): Uint8ArrayConstructor {
  const type = name === "Buffer" ? Uint8Array : TYPES.find((each) => each.name === name);
  if (!type) throw new TypeError(`Unknown typed array ${name}`);
  return type;
}

export function copyTypedArray(array: Uint8Array, name: string): Uint8Array {
  return name === "Buffer" ? Buffer.from(array) : array.slice();
}

/** It never asks a small array for its `buffer`, which would make the engine allocate one. */
export function fromTypedArrays(arrays: readonly Uint8Array[], name: string): Column {
  const type = typeNamed(name);
  const width = type.BYTES_PER_ELEMENT;
  const offsets = new Int32Array(arrays.length + 1);
  for (let row = 0; row < arrays.length; row++) offsets[row + 1] = offsets[row] + arrays[row].length * width;
  const elements = new type(offsets[arrays.length] / width);
  for (let row = 0; row < arrays.length; row++) elements.set(arrays[row], offsets[row] / width);
  const bytes = new Uint8Array(elements.buffer);
  return new Column(Kind.typedArray, arrays.length, offsets, [new Column(Kind.units, bytes.length, bytes)], name);
}

/** A loop for each type, so that each allocates and copies inline. */
const slicers = memoized((name) => {
  const type = typeNamed(name);
  return generate<(elements: Uint8Array, offsets: Int32Array, length: number) => Uint8Array[]>(
    "slice-typed-arrays",
    `(elements, offsets, length) => {
      const values = new Array(length);
      for (let row = 0; row < length; row++) {
        const from = offsets[row] >> ${Math.log2(type.BYTES_PER_ELEMENT)};
        const count = (offsets[row + 1] >> ${Math.log2(type.BYTES_PER_ELEMENT)}) - from;
        if (count > 32) { values[row] = elements.slice(from, from + count); continue; }
        const value = new ${type.name}(count);
        for (let i = 0; i < count; i++) value[i] = elements[from + i];
        values[row] = value;
      }
      return values;
    }`,
  );
});

/** Each array gets memory of its own. */
export function toTypedArrays({ label, length, indexes, children: [{ data }] }: Column): unknown[] {
  const type = typeNamed(label);
  const elements = new type(data.buffer as ArrayBuffer, data.byteOffset, indexes[length] / type.BYTES_PER_ELEMENT);
  const arrays = slicers(label)(elements, indexes, length);
  return label === "Buffer" ? arrays.map((array) => Buffer.from(array.buffer)) : arrays;
}
