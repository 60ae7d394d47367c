import { throwIfCancelled, writeAt } from "@hibana/task";
import { BeginFiles, CommitEnds } from "../protocol.ts";
import { MapWriter } from "./map-writer.ts";

/**
 * Writes a file for each reducer, with one open at a time: files of its own in the hash layout, and its core's in the
 * consolidated one. There, it starts where the last committed task ended.
 */
export class PerReducerWriter extends MapWriter {
  private ends: Float64Array | undefined;

  protected override writeRun(reducer: number, pieces: readonly Uint8Array[]): void {
    const { host, shuffleId, numReducers } = this.writing;
    this.ends ??= host.call(BeginFiles, { shuffleId, numReducers }) ?? new Float64Array(numReducers);
    throwIfCancelled(host);
    const start = this.ends[reducer];
    this.ends[reducer] = writeAt(this.dataPath(reducer), start, pieces);
    this.index.add(reducer, start, this.ends[reducer] - start);
  }

  protected override publish(index: Uint8Array): void {
    if (!this.ends) return;
    const { host, shuffleId, options } = this.writing;
    if (options.layout === "consolidated") host.send(CommitEnds, { shuffleId, ends: this.ends });
    const pages = this.openPages();
    if (this.keepInMemory(pages, index)) return;
    pages?.discard();
    this.writeIndex(index);
  }
}
