import { FileWriter, type PageBuffer, totalLength } from "@hibana/task";
import { BeginFiles } from "../protocol.ts";
import { MapWriter } from "./map-writer.ts";

/**
 * One run of bytes and one index. Frames stay in pages, as they came, while the budget allows. After that they go to
 * the data file in runs sorted by reducer. The index lists each reducer's part of every run, so nothing is merged.
 */
export class SortWriter extends MapWriter {
  private pages: PageBuffer | undefined = this.openPages();
  private file: FileWriter | undefined;

  override abort(): void {
    super.abort();
    this.pages?.discard();
  }

  protected override store(reducer: number, pieces: readonly Uint8Array[]): void {
    const position = this.pages?.length ?? 0;
    if (this.pages?.append(pieces)) {
      this.index.add(reducer, position, this.pages.length - position);
    } else {
      this.openFile();
      super.store(reducer, pieces);
    }
  }

  protected override writeRun(reducer: number, pieces: readonly Uint8Array[]): void {
    const file = this.openFile();
    this.index.add(reducer, file.length, totalLength(pieces));
    file.write(pieces);
  }

  protected override publish(index: Uint8Array): void {
    // Nobody reads an output that has nothing in it.
    if (!this.pages?.length && !this.file) return;
    if (this.keepInMemory(this.pages, index)) return;
    this.openFile().flush();
    this.writeIndex(index);
  }

  /** The first call moves what is in pages to the file. */
  private openFile(): FileWriter {
    if (this.file) return this.file;
    const { host, shuffleId, numReducers } = this.writing;
    host.call(BeginFiles, { shuffleId, numReducers });
    this.file = new FileWriter(this.dataPath(0));
    this.file.write(this.pages?.contents() ?? []);
    this.pages?.discard();
    this.pages = undefined;
    return this.file;
  }
}
