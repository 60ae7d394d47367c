import { Buffer } from "node:buffer";

type Wrap = (buffer: ArrayBuffer) => ArrayBufferView;

const types = [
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
];

export const typedArrayNames: ReadonlyMap<object | null, string> = new Map<object, string>([
  ...types.map((type): [object, string] => [type.prototype, type.name]),
  [Buffer.prototype, "Buffer"],
]);

export const typedArrayWrappers: ReadonlyMap<string, Wrap> = new Map<string, Wrap>([
  ...types.map((type): [string, Wrap] => [type.name, (buffer) => new (type as Uint8ArrayConstructor)(buffer)]),
  ["Buffer", (buffer) => Buffer.from(buffer)],
]);
