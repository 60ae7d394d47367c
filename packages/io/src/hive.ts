const NULL_VALUE = "__HIVE_DEFAULT_PARTITION__";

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
  // Text that spells a marker for null is escaped once more, to stay text.
  const text = value === null ? NULL_VALUE : escapeText(value).replace(/^_(?=_HIVE_DEFAULT_PARTITION__$)/, "%5F");
  return folderPrefix(field) + text;
}

export type FolderFields = ReadonlyArray<readonly [field: string, value: string | null]>;

/** The `key=value` folders above a file: those below `root`, and those that `root` itself ends in. */
export function folderFields(root: string, path: string): FolderFields {
  const folders = path.split("/").slice(0, -1);
  let first = Math.min(root.split("/").length, folders.length);
  while (first > 0 && folders[first - 1].indexOf("=") > 0) first--;
  return folders.slice(first).flatMap((folder) => {
    const [, field, value] = /^([^=]+)=(.*)$/s.exec(folder) ?? [];
    return field ? [[unescapeText(field), value === NULL_VALUE ? null : unescapeText(value)] as const] : [];
  });
}
