export { Arena, HEAP, type Memory } from "./arena.ts";
export * from "./batch.ts";
export { type ArrayType, aligned, allocate, limitSpareBytes, recycle, sequence, withRoom } from "./buffers.ts";
export { type ClassRegistry, classRegistry, useClassRegistry } from "./classes.ts";
export { CodedColumn, NULL_CODE } from "./column/coded.ts";
export { Column, columnBytes, Kind, tupleColumn, undefinedColumn } from "./column/column.ts";
export { numbersOfAscii, ROWS_PER_CALL, readDecimals } from "./column/decimals.ts";
export { trustArrays } from "./column/extras.ts";
export { fromValues } from "./column/from-values.ts";
export { RowCode } from "./column/row-code.ts";
export { ColumnStore } from "./column/store.ts";
export { take } from "./column/take.ts";
export { toValues } from "./column/to-values.ts";
export { UnsupportedValueError } from "./column/unsupported.ts";
export { constantOf, heldConstants, holdConstants, isConstant, mayBeConstant } from "./constants.ts";
export { copyValue, detachValue } from "./copy.ts";
export { absorb } from "./digest/mix.ts";
export { digestRows } from "./digest/rows.ts";
export { digestValue } from "./digest/values.ts";
export * from "./envelope.ts";
export * from "./frame.ts";
export * from "./generate.ts";
export { KeyMap } from "./keys/key-map.ts";
export { firstRows, KeyTable } from "./keys/key-table.ts";
export { hashKey, hashKeys, mixHash } from "./keys/packed.ts";
export { compareValues, sortKeyOf } from "./order/compare.ts";
export { SORT_BYTES_PER_ROW, sortRows } from "./order/sort.ts";
export { nanosOf, preciseDate } from "./precise-date.ts";
export * from "./sizes.ts";
export {
  isHomeOf,
  ownCodec,
  packValue,
  registerType,
  sampleOfClone,
  scalarOf,
  type TypeCodec,
  unpackValue,
  valueTypeOf,
} from "./types/registry.ts";
export type { ValueType } from "./types/value-type.ts";
