import { zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { decodeValue, encodeValue } from "@hibana/records";
import { type CodeFile, type CodeLink, writeFiles, writeLinks } from "./layout.ts";
import { listCode, readPart } from "./trace.ts";

/** An archive may wait in NATS through an upgrade. Those of 0.1.0 give no format, and have this one. */
const FORMAT = 1;

interface Archive {
  readonly format?: number;
  readonly files: readonly CodeFile[];
  readonly links: readonly CodeLink[];
}

/** A script and any other modules, with the files and packages that they import. */
export async function packScript(script: string, ...others: readonly string[]): Promise<Uint8Array> {
  const { parts, links } = listCode(script, ...others);
  const files = (await Promise.all(parts.map(readPart))).flat();
  return zstdCompressSync(encodeValue({ format: FORMAT, files, links } satisfies Archive));
}

export async function unpackScript(bytes: Uint8Array, mirror: string): Promise<void> {
  const { format = FORMAT, files, links } = decodeValue(zstdDecompressSync(bytes)) as Archive;
  if (format !== FORMAT) throw new Error(`it was packed in format ${format}, by a later Hibana`);
  await writeFiles(mirror, files);
  await writeLinks(mirror, links);
}
