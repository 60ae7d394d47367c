import { loadExport } from "@hibana/closure";
import type { FileStore } from "@hibana/core";
import { type PluginRef, type Waiting, wait } from "@hibana/task";
import { localStore } from "./local.ts";

/** How a thread reaches a file system. The local one needs no loading, and never makes a cursor wait. */
export type StoreRef = "local" | PluginRef;

export function* connect(ref: StoreRef): Waiting<FileStore> {
  if (ref === "local") return localStore;
  const make = (yield* wait(loadExport(ref))) as (options: unknown) => FileStore;
  return make(ref.options);
}
