import { zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { decodeValue, encodeValue } from "@hibana/records";
import { VERSION, versionMismatch } from "../version.ts";
import { type CodeFile, type CodeLink, writeFiles, writeLinks } from "./layout.ts";
import { listCode, readPart } from "./trace.ts";

interface Archive {
  readonly version: string;
  readonly files: readonly CodeFile[];
  readonly links: readonly CodeLink[];
}

/** A script and any other modules, with the files and packages that they import. */
export async function packScript(script: string, ...others: readonly string[]): Promise<Uint8Array> {
  const { parts, links } = listCode(script, ...others);
  const files = (await Promise.all(parts.map(readPart))).flat();
  return zstdCompressSync(encodeValue({ version: VERSION, files, links } satisfies Archive));
}

export async function unpackScript(bytes: Uint8Array, mirror: string): Promise<void> {
  const { version, files, links } = decodeValue(zstdDecompressSync(bytes)) as Archive;
  if (version !== VERSION) throw new Error(versionMismatch(version));
  await writeFiles(mirror, files);
  await writeLinks(mirror, links);
}
