import { statSync } from "node:fs";
import { join } from "node:path";
import type { ShuffleChunk, ShuffleFetch } from "@hibana/core";
import { isDataLoss, readSpans, type Spans, sliceSpans, spannedBytes } from "@hibana/task";
import { type FileLayout, lookUp } from "./map-index.ts";

/** The most that one reply carries, whatever was asked for. */
export const MAX_CHUNK_BYTES = 4 * 1024 * 1024;

export interface MapOutputId {
  readonly shuffleId: number;
  readonly mapId: number;
}

export interface FileBlock {
  readonly path: string;
  readonly spans: Spans;
}

/** One block, wherever it is. */
export interface ReadableBlock {
  readonly length: number;
  read(offset: number, length: number): Uint8Array;
}

export function shuffleFolder(localDir: string, shuffleId: number): string {
  return join(localDir, `shuffle-${shuffleId}`);
}

export function indexPath(localDir: string, { shuffleId, mapId }: MapOutputId): string {
  return join(shuffleFolder(localDir, shuffleId), `map-${mapId}.index`);
}

export function dataPath(localDir: string, id: MapOutputId, { layout, core }: FileLayout, reducer: number): string {
  const owner = layout === "consolidated" ? `core-${core}` : `map-${id.mapId}`;
  return join(shuffleFolder(localDir, id.shuffleId), layout === "sort" ? `${owner}.data` : `${owner}-${reducer}.data`);
}

/** Finds a block through its map output's index file. */
export function locateFile(localDir: string, id: MapOutputId, reducer: number): FileBlock {
  const path = indexPath(localDir, id);
  const found = lookUp(statSync(path).size, (offset, length) => readSpans(path, [offset, length]), reducer);
  return { path: dataPath(localDir, id, found, reducer), spans: found.spans };
}

export function readableFile({ path, spans }: FileBlock): ReadableBlock {
  return { length: spannedBytes(spans), read: (offset, length) => readSpans(path, sliceSpans(spans, offset, length)) };
}

export function readChunks(request: ShuffleFetch, open: (mapId: number) => ReadableBlock): ShuffleChunk[] {
  const { shuffleId, reducer, mapIds, offset, maxBytes } = request;
  if (![shuffleId, reducer, offset, maxBytes, ...mapIds].every((id) => Number.isSafeInteger(id) && id >= 0)) {
    throw new RangeError("A request for shuffle blocks must hold only whole numbers.");
  }
  const chunks: ShuffleChunk[] = [];
  let room = Math.min(maxBytes, MAX_CHUNK_BYTES);
  try {
    for (let i = 0; i < mapIds.length && room > 0; i++) {
      const block = open(mapIds[i]);
      const bytes = block.read(i === 0 ? offset : 0, room);
      chunks.push({ bytes, total: block.length });
      room -= bytes.length;
    }
  } catch (error) {
    if (!isDataLoss(error)) throw error;
    chunks.push({ lost: error.message });
  }
  return chunks;
}

/** Answers `FetchShuffle` from an executor's folder alone, as a shuffle service does once the executor is gone. */
export function readShuffleFiles(localDir: string, request: ShuffleFetch): ShuffleChunk[] {
  const { shuffleId, reducer } = request;
  return readChunks(request, (mapId) => readableFile(locateFile(localDir, { shuffleId, mapId }, reducer)));
}
