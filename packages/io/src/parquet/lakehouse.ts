import type { FileStore } from "@hibana/core";
import type { SurveyedFile } from "../format.ts";
import { childOf, nameOf, parentOf } from "../paths.ts";

/** The name of the table format that keeps a log in this folder, if one does. */
async function formatOf(store: FileStore, folder: string): Promise<string | undefined> {
  const has = async (name: string): Promise<boolean> => !!(await store.stat(childOf(folder, name)))?.isFolder;
  const [isDelta, isHudi, mayBeIceberg] = await Promise.all(["_delta_log", ".hoodie", "metadata"].map(has));
  if (isDelta || isHudi) return isDelta ? "a Delta" : "a Hudi";
  const entries = mayBeIceberg ? await store.list(childOf(folder, "metadata"), false) : [];
  return entries.some(({ path }) => /\.metadata\.json(\.gz)?$/.test(path)) ? "an Iceberg" : undefined;
}

/**
 * Only the log of such a table says which of its files and rows are live. A file that the program names itself is
 * read all the same, since the name may have come from that log.
 */
export async function refuseTableFormats(files: readonly SurveyedFile[]): Promise<void> {
  const folders = new Map<string, FileStore>();
  for (const { file, store, isNamed } of files) {
    if (isNamed || file.path.includes("/_delta_log/")) continue;
    for (let folder = parentOf(file.path); !folders.has(folder) && /[^:/]$/.test(folder); folder = parentOf(folder))
      folders.set(folder, store);
  }
  const roots = [...folders].filter(([folder]) => !nameOf(folder).includes("="));
  for (let from = 0; from < roots.length; from += 16) {
    const some = roots.slice(from, from + 16);
    // A folder above the data may be one that the program is not allowed to look into.
    const formats = await Promise.all(some.map(([folder, store]) => formatOf(store, folder).catch(() => undefined)));
    const index = formats.findIndex(Boolean);
    if (index < 0) continue;
    throw new Error(
      `${some[index][0]} is ${formats[index]} table. Read as plain Parquet, its deleted and replaced rows would come back. ` +
        "Export it to Parquet with a tool that reads its log.",
    );
  }
}
