export function childOf(folder: string, name: string): string {
  return folder.endsWith("/") ? folder + name : `${folder}/${name}`;
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

export function relativeTo(folder: string, path: string): string {
  return path.slice(childOf(folder, "").length);
}

export type Compression = "gzip" | "zstd";

export const compressedExtension = { gzip: ".gz", zstd: ".zst" } as const;

/** What can be read. */
export type Packing = Compression | "bzip2";

export function compressionOf(path: string, named?: Packing | "none"): Packing | undefined {
  if (named) return named === "none" ? undefined : named;
  if (/\.(gz|gzip)$/i.test(path)) return "gzip";
  if (/\.(bz2|bzip2)$/i.test(path)) return "bzip2";
  return /\.(zst|zstd)$/i.test(path) ? "zstd" : undefined;
}

/** Whether a file in this encoding can be cut at line breaks without decoding it first. */
export function isAsciiCompatible(encoding: string): boolean {
  return /^(utf-8|windows-|iso-8859-|koi8-|ibm866|macintosh)/.test(encoding);
}
