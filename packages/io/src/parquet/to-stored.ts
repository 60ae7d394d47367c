import { nanosOf, preview, scalarOf } from "@hibana/records";
import { PermanentError } from "@hibana/task";
import { type Fields, fieldOf, hasFields, recordFromCells } from "../fields.ts";
import { assertEncodable } from "../write/lines.ts";
import { storedFields } from "./elements.ts";
import {
  decimalText,
  epochNanos,
  JULIAN_DAY_OF_EPOCH,
  LAST_MILLIS,
  MAX_EXACT_SCALE,
  MILLIS_PER_DAY,
  NANOS_PER_DAY,
  NANOS_PER_TICK,
  SHORT_DECIMAL,
  textOfNanos,
  timestampText,
  unscaledDecimal,
} from "./exact.ts";
import { familyOf, pathTo, type Struct, type Type, typeName, unitOf } from "./types.ts";
import { encodeVariant } from "./variant.ts";

/** Gives what the writer stores, or `undefined` for a value that does not fit. */
type ToStored = (value: unknown) => unknown;

export function isList(value: unknown): value is Iterable<unknown> {
  return Array.isArray(value) || value instanceof Set || (ArrayBuffer.isView(value) && Symbol.iterator in value);
}

function integerStorer(bits: number, isUnsigned = false): ToStored {
  const [least, end] = isUnsigned ? [0, 2 ** bits] : [-(2 ** (bits - 1)), 2 ** (bits - 1)];
  const store = bits === 64 ? BigInt : Number;
  return (value) => {
    const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
    return isWhole && (value as number) >= least && (value as number) < end ? store(value as number) : undefined;
  };
}

/** 1 or -1 for what a stored infinity is read as, and otherwise 0. */
function infinitySign(value: unknown): number {
  if (value instanceof Date) return Math.trunc(value.getTime() / LAST_MILLIS) || 0;
  return value === "infinity" ? 1 : value === "-infinity" ? -1 : 0;
}

function ticksStorer(nanosPerTick: bigint, bits: number): ToStored {
  const store = integerStorer(bits);
  const largest = 2n ** BigInt(bits - 1) - 1n;
  return (value) => {
    const sign = infinitySign(value);
    if (sign !== 0 && nanosPerTick > 1n) return store(BigInt(sign) * largest);
    const nanos = epochNanos(value);
    return nanos === undefined || nanos % nanosPerTick !== 0n ? undefined : store(nanos / nanosPerTick);
  };
}

const isOrdinary = (value: unknown): value is Date =>
  value instanceof Date && Math.abs(value.getTime()) < LAST_MILLIS && nanosOf(value) === 0;

const [storeDays, storeMicros] = [ticksStorer(NANOS_PER_DAY, 32), ticksStorer(NANOS_PER_TICK.MICROS, 64)];

const storeInt96: ToStored = (value) => {
  const nanos = epochNanos(value);
  if (nanos === undefined) return undefined;
  const ofDay = ((nanos % NANOS_PER_DAY) + NANOS_PER_DAY) % NANOS_PER_DAY;
  const bytes = Buffer.allocUnsafe(12);
  bytes.writeBigInt64LE(ofDay);
  bytes.writeInt32LE(Number((nanos - ofDay) / NANOS_PER_DAY) + JULIAN_DAY_OF_EPOCH, 8);
  return bytes;
};

const storeNumber: ToStored = (value) => {
  if (typeof value === "number") return value;
  return typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : undefined;
};

const storeText: ToStored = (value) => {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : timestampText(value);
  if (typeof value !== "string") return undefined;
  assertEncodable(value);
  return value;
};

const storeJson: ToStored = (value) => {
  try {
    JSON.parse(value as string);
  } catch {
    return undefined;
  }
  return storeText(value);
};

const storeInterval: ToStored = (value) => {
  if (!hasFields(value) || Object.keys(value).length !== 3) return undefined;
  const parts = [value.months, value.days, value.milliseconds].map(integerStorer(32, true));
  return parts.includes(undefined) ? undefined : new Uint8Array(Uint32Array.from(parts as number[]).buffer);
};

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

const SCALARS: Partial<Record<Type["kind"], ToStored>> = {
  null: () => undefined,
  unknown: () => undefined,
  boolean: (value) => (typeof value === "boolean" ? value : undefined),
  float16: (value) => (typeof value === "number" ? new Uint8Array(Float16Array.of(value).buffer) : undefined),
  float: (value) => (typeof value === "number" ? Math.fround(value) : undefined),
  double: storeNumber,
  whole: storeNumber,
  string: storeText,
  enum: storeText,
  json: storeJson,
  uuid: (value) =>
    typeof value === "string" && UUID.test(value) ? Buffer.from(value.replaceAll("-", ""), "hex") : undefined,
  date: (value) => {
    const days = isOrdinary(value) ? value.getTime() / MILLIS_PER_DAY : undefined;
    return Number.isInteger(days) ? days : storeDays(value);
  },
  timestamp: (value) => (isOrdinary(value) ? BigInt(value.getTime()) * 1000n : storeMicros(value)),
  "timestamp(int96)": storeInt96,
  interval: storeInterval,
  variant: encodeVariant,
};

function decimalStorer(precision: number, scale: number): ToStored {
  const factor = scale <= MAX_EXACT_SCALE ? Number(`1e${scale}`) : Number.NaN;
  const limit = Math.min(10 ** precision, SHORT_DECIMAL);
  return (value) => {
    const unscaled = typeof value === "number" ? Math.round(value * factor) : Number.NaN;
    if (Math.abs(unscaled) < limit && unscaled / factor === value) return BigInt(unscaled);
    return typeof value === "object" ? undefined : unscaledDecimal(String(value), precision, scale);
  };
}

function scalarStorer(type: Type): ToStored {
  const [known, family] = [SCALARS[type.kind], familyOf(type)];
  if (known) return known;
  if (type.kind === "decimal") return decimalStorer(type.precision, type.scale);
  if (family === "integer") return integerStorer(Number(/\d+/.exec(type.kind)), type.kind.startsWith("u"));
  if (family === "time") return integerStorer(unitOf(type) === "MILLIS" ? 32 : 64);
  if (family === "timestamp") return ticksStorer(NANOS_PER_TICK[unitOf(type)], 64);
  return (value) =>
    value instanceof Uint8Array && (type.kind !== "fixed" || value.length === type.length) ? value : undefined;
}

/** Whether a scalar type holds a value as it is. Text must be spelled as a reader would give it. */
export function fitTest(type: Type): (value: unknown) => boolean {
  const store = scalarStorer(type);
  const round = type.kind === "float" ? Math.fround : type.kind === "float16" ? Math.f16round : undefined;
  const family = familyOf(type);
  return (value) => {
    const stored = value === null || value === undefined ? null : store(scalarOf(value));
    if (stored === null || stored === undefined) return stored === null;
    if (round) return Object.is(round(value as number), value);
    if (typeof value !== "string" || infinitySign(value) !== 0) return true;
    if (type.kind === "decimal") return decimalText(stored as bigint, type.scale) === value;
    if (family !== "date" && family !== "timestamp") return true;
    const text = textOfNanos(epochNanos(value) as bigint);
    return (family === "date" ? text.split("T")[0] : text) === value;
  };
}

/** Refuses a field that the type lacks, which would otherwise be lost. */
export function fieldChecker({ fields }: Struct, path: string): (record: Fields) => void {
  const names = new Set(fields.map(([name]) => name));
  return (record) => {
    const extra = Object.keys(record).find((name) => !names.has(name) && record[name] !== undefined);
    if (extra !== undefined)
      throw new PermanentError(`A record has the field "${pathTo(path, extra)}", which the "schema" lacks.`);
  };
}

function unchecked(type: Type, path: string, isFixed: boolean): ToStored {
  switch (type.kind) {
    case "struct": {
      const fields = storedFields(type).map(([name, child]) => ({
        name,
        store: storer(child, pathTo(path, name), isFixed),
      }));
      const build = recordFromCells(fields.map(({ name }) => name));
      const check = fieldChecker(type, path);
      return (value) => {
        if (!hasFields(value)) return undefined;
        if (isFixed) check(value);
        return build(fields.map(({ name, store }) => store(fieldOf(value, name))));
      };
    }
    case "list": {
      const store = storer(type.item, `${path}[]`, isFixed);
      return (value) => (isList(value) ? Array.from(value, store) : undefined);
    }
    case "map": {
      const [storeKey, storeValue] = [
        storer(type.key, `${path}[key]`, isFixed),
        storer(type.value, `${path}[]`, isFixed),
      ];
      return (value) => {
        const entries = value instanceof Map ? [...value] : hasFields(value) ? Object.entries(value) : undefined;
        const stored = entries?.map(([key, item]) => ({ key: storeKey(key), value: storeValue(item) }));
        return stored?.some(({ key }) => key === null) ? undefined : stored;
      };
    }
    default:
      return scalarStorer(type);
  }
}

/** Turns a column's values into what the writer stores. It never rounds or wraps, except for `float` and `float16`. */
export function storer(type: Type, path: string, isFixed: boolean): ToStored {
  const store = unchecked(type, path, isFixed);
  return (value) => {
    if (value === null || value === undefined) return null;
    const stored = store(scalarOf(value));
    if (stored !== undefined) return stored;
    throw new PermanentError(
      `The Parquet column "${path}" is of type ${typeName(type)}, which cannot hold ${preview(value)} exactly.`,
    );
  };
}
