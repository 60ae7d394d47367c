import { Buffer } from "node:buffer";
import { nanosOf } from "../precise-date.ts";
import { Column, Kind, NO_DATA } from "./column.ts";

// Each of these gives `undefined` when it meets a value of another type.

export function fromNumbers(values: readonly unknown[]): Column | undefined {
  const length = values.length;
  if (Number.isInteger(values[0])) {
    const integers = new Int32Array(length);
    let row = 0;
    for (; row < length; row++) {
      const value = values[row];
      if (typeof value !== "number" || (value | 0) !== value || (value === 0 && 1 / value < 0)) break;
      integers[row] = value;
    }
    if (row === length) return new Column(Kind.number, length, integers);
  }
  const floats = new Float64Array(length);
  for (let row = 0; row < length; row++) {
    const value = values[row];
    if (typeof value !== "number") return undefined;
    floats[row] = value;
  }
  return new Column(Kind.number, length, floats);
}

const encoder = new TextEncoder();

/** ASCII takes a byte for each character. Anything else is kept as UTF-16, which also preserves lone surrogates. */
export function fromStrings(values: readonly unknown[]): Column | undefined {
  const length = values.length;
  const offsets = new Int32Array(length + 1);
  let total = 0;
  for (let row = 0; row < length; row++) {
    const value = values[row];
    if (typeof value !== "string") return undefined;
    total += value.length;
    offsets[row + 1] = total;
  }
  const text = values.join("");
  let units: Uint8Array | Uint16Array = new Uint8Array(total);
  if (encoder.encodeInto(text, units).read !== total) {
    units = new Uint16Array(total);
    Buffer.from(units.buffer).write(text, "utf16le");
  }
  return new Column(Kind.string, length, offsets, [new Column(Kind.units, total, units)]);
}

export function fromBooleans(values: readonly unknown[]): Column | undefined {
  const flags = new Uint8Array(values.length);
  for (let row = 0; row < values.length; row++) {
    if (values[row] === true) flags[row] = 1;
    else if (values[row] !== false) return undefined;
  }
  return new Column(Kind.boolean, values.length, flags);
}

export function fromBigints(values: readonly unknown[]): Column | undefined {
  const words = new BigInt64Array(values.length);
  let fit = true;
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    if (typeof value !== "bigint") return undefined;
    words[row] = value;
    if (words[row] !== value) fit = false;
  }
  if (fit) return new Column(Kind.bigint, values.length, words);
  return new Column(Kind.hugeBigint, values.length, NO_DATA, [fromStrings(values.map(String)) as Column]);
}

export function fromSymbols(values: readonly unknown[]): Column | undefined {
  if (!values.every((value) => typeof value === "symbol")) return undefined;
  const keys = fromStrings(values.map(Symbol.keyFor));
  if (!keys) throw new TypeError("The symbol cannot be encoded");
  return new Column(Kind.symbol, values.length, NO_DATA, [keys]);
}

export function fromConstant(values: readonly unknown[], constant: null | undefined): Column | undefined {
  for (let row = 0; row < values.length; row++) if (values[row] !== constant) return undefined;
  return new Column(constant === null ? Kind.null : Kind.undefined, values.length, NO_DATA);
}

export function fromDates(dates: readonly Date[]): Column {
  const times = new Float64Array(dates.length);
  for (let row = 0; row < dates.length; row++) times[row] = dates[row].getTime();
  const column = new Column(Kind.date, dates.length, times);
  if (!dates.some(nanosOf)) return column;
  const nanos = new Column(Kind.number, dates.length, Int32Array.from(dates, nanosOf));
  return new Column(Kind.preciseDate, dates.length, NO_DATA, [column, nanos]);
}
