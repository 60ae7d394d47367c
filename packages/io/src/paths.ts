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

export function compressionOf(path: string): Compression | undefined {
  if (/\.(gz|gzip)$/i.test(path)) return "gzip";
  return /\.(zst|zstd)$/i.test(path) ? "zstd" : undefined;
}

/** Whether a file in this encoding can be cut at line breaks without decoding it first. */
export function isAsciiCompatible(encoding: string): boolean {
  return /^(utf-8|windows-|iso-8859-|koi8-|ibm866|macintosh)/.test(encoding);
}
