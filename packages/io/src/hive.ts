import { toText } from "@hibana/task";
import { parseTimestamp } from "./parquet/exact.ts";

const NULL_VALUE = "__HIVE_DEFAULT_PARTITION__";
/** Spark refuses a folder with nothing after its `=`, and itself saves empty text as null. */
const EMPTY_VALUE = "__HIBANA_EMPTY__";

/** What Hive escapes, and what other file systems or URL decoders would take for something else. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what must be escaped
const UNSAFE = /[\x00-\x1f\x7f"#%'*+/:<=>?[\\\]^{|}]/g;

function escapeText(text: string): string {
  return text.replace(UNSAFE, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`);
}

function unescapeText(text: string): string {
  return text.replace(/(?:%[\dA-F]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
}

/** Every folder of this field begins with it, so none can be `..`. */
export function folderPrefix(field: string): string {
  return `${escapeText(field)}=`;
}

export function folderName(field: string, value: string | null): string {
  if (!value) return folderPrefix(field) + (value === null ? NULL_VALUE : EMPTY_VALUE);
  // Text that spells a marker is escaped once more, to stay text.
  const isMarker = value === NULL_VALUE || value === EMPTY_VALUE;
  return folderPrefix(field) + (isMarker ? `%5F${value.slice(1)}` : escapeText(value));
}

function textOf(name: string): string | null {
  return name === NULL_VALUE ? null : name === EMPTY_VALUE ? "" : unescapeText(name);
}

/** These names are stored in manifests. */
export type FolderType = "string" | "number" | "bigint" | "boolean" | "date";

export type FolderValue = string | number | bigint | boolean | Date | null;

/** A `key=value` folder, as plain data. Without a type, its value is its text. */
export type FolderField = readonly [field: string, text: string | null, type?: FolderType];

export type FolderFields = readonly FolderField[];

const INTEGER = /^(?:0|-?[1-9]\d*)$/;
const DATE = /^(?:\d{4}|[+-]\d{6})-\d\d-\d\d(?:T\d\d:\d\d:\d\d\.\d{3,9}Z)?$/;

/** The value that is spelled exactly so, or `undefined`. */
const PARSERS: Record<FolderType, (text: string) => FolderValue | undefined> = {
  string: (text) => text,
  number: (text) => (String(Number(text)) === text ? Number(text) : undefined),
  bigint: (text) => (INTEGER.test(text) ? BigInt(text) : undefined),
  boolean: (text) => (text === "true" ? true : text === "false" ? false : undefined),
  date: (text) => (DATE.test(text) ? parseTimestamp(text) : text === "Invalid Date" ? new Date(text) : undefined),
};

export function spells(text: string, type: FolderType): boolean {
  return PARSERS[type]?.(text) !== undefined;
}

/** A `Date` is a fresh one each time. */
export function folderValue([, text, type = "string"]: FolderField): FolderValue {
  return text === null ? null : (PARSERS[type](text) as FolderValue);
}

/** The type of another program's field. Only what comes back unchanged is converted, so `007` and `1.50` stay text. */
export function inferredType(texts: readonly string[]): FolderType {
  if (texts.every((text) => spells(text, "boolean"))) return "boolean";
  if (!texts.every((text) => INTEGER.test(text))) return "string";
  return texts.every((text) => Number.isSafeInteger(Number(text))) ? "number" : "bigint";
}

/** A day's own spelling, for a time at midnight UTC. Other text is left as it is. */
export function asDay(text: string): string {
  return text.replace(/^([+-]?\d+-\d\d-\d\d)T00:00:00\.000Z$/, "$1");
}

/** Whether each of the record's fields has the value that these folders name, however they spell it. */
export function namesFolder(record: Readonly<Record<string, unknown>>, folders: FolderFields): boolean {
  return Object.entries(record).every(([name, value]) =>
    folders.some(([field, text, type]) => {
      if (field !== name) return false;
      if (text === null || value === null || value === undefined) return text === (value ?? null);
      return value instanceof Date || type === "date" ? asDay(text) === asDay(toText(value)) : text === toText(value);
    }),
  );
}

/** The `key=value` folders above a file: those below `root`, and those that `root` itself ends in. */
export function folderFields(root: string, path: string): FolderFields {
  const folders = path.split("/").slice(0, -1);
  let first = Math.min(root.split("/").length, folders.length);
  while (first > 0 && folders[first - 1].indexOf("=") > 0) first--;
  return folders.slice(first).flatMap((folder) => {
    const [, field, value] = /^([^=]+)=(.*)$/s.exec(folder) ?? [];
    return field ? [[unescapeText(field), textOf(value)] as const] : [];
  });
}
