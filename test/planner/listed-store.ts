import { folderStore } from "../fixtures/folder-store.ts";

/** The folders that this thread has listed. */
export const listed = [];

export function listedStore() {
  const store = folderStore();
  return { ...store, list: (path) => listed.push(path) && store.list(path) };
}
