// A file format, with a setting of its own. A line of logfmt reads: level=info message="no room left" took=1.5
import { flag } from "hibana/core";
import type { FormatPlugin } from "hibana/io";

type Entry = Record<string, string | number | null>;

const PAIR = /([^\s="]+)=("(?:\\.|[^"\\])*"|[^\s"]*)(?:\s+|$)/gy;
const settings = { "logfmt.numbers": flag(true, "Read a value that is spelled as a number as one.") };

function parse(line: string, numbers: unknown): Entry {
  const pairs = [...line.matchAll(PAIR)];
  if (pairs.map(([pair]) => pair).join("") !== line) throw new Error("expected key=value pairs");
  const read = (text: string) => (text[0] === '"' ? JSON.parse(text) : numbers && `${+text}` === text ? +text : text);
  return Object.fromEntries(pairs.map(([, key, text]) => [key, text === "" ? null : read(text)]));
}

function print([key, value]: [string, Entry[string]]): string {
  if (!/^[^\s="]+$/.test(key)) throw new Error(`logfmt cannot hold the key "${key}"`);
  return `${key}=${typeof value === "string" ? JSON.stringify(value) : (value ?? "")}`;
}

export const logfmt: FormatPlugin<Entry> = {
  module: import.meta.url,
  export: "logfmt",
  settings,
  extension: ".log",
  splittable: true,
  read: (split) => split.lines((line) => parse(line, split.settings["logfmt.numbers"])),
  write: (part) => part.lines((entry) => Object.entries(entry).map(print).join(" ")),
};

// These give sc.read("logfmt", …), saveAs("logfmt", …) and `conf` their types.
declare global {
  interface HibanaFormats {
    logfmt: typeof logfmt;
  }
  interface HibanaSettings {
    logfmt: typeof settings;
  }
}
