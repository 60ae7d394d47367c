import { Buffer } from "node:buffer";

const SHORT_TEXT = 48;

/** Growing bytes, in network order. `bytes` and `view` change whenever room is made. */
export class Output {
  bytes: Buffer = Buffer.alloc(1 << 16);
  view: DataView = new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);
  length = 0;

  /** Adds room for `count` bytes, and gives its place. */
  reserve(count: number): number {
    const at = this.length;
    this.length += count;
    if (this.length > this.bytes.length) {
      this.bytes = Buffer.concat([this.bytes], 2 * this.length);
      this.view = new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);
    }
    return at;
  }

  int32(value: number): void {
    const at = this.reserve(4);
    this.view.setInt32(at, value);
  }

  /** Writes a field's length, and gives the place of its content. */
  field(length: number): number {
    const at = this.reserve(4 + length);
    this.view.setInt32(at, length);
    return at + 4;
  }

  /** A field whose length is known only once it is written. */
  nested(write: () => boolean): boolean {
    const at = this.field(0);
    const fits = write();
    this.view.setInt32(at - 4, this.length - at);
    return fits;
  }

  setInt64(at: number, value: number | bigint): void {
    if (typeof value === "bigint") {
      this.view.setBigInt64(at, value);
      return;
    }
    this.view.setInt32(at, Math.floor(value / 2 ** 32));
    this.view.setInt32(at + 4, value | 0);
  }

  /** Writes a field of UTF-8. PostgreSQL's text holds no NUL, and UTF-8 no half of a surrogate pair. */
  text(value: string): boolean {
    if (value.length <= SHORT_TEXT && this.shortText(value)) return true;
    if (value.includes("\0") || !value.isWellFormed()) return false;
    const at = this.field(Buffer.byteLength(value));
    this.bytes.write(value, at);
    return true;
  }

  /** Spares short text of one or two bytes a character the cost of a native call. */
  private shortText(value: string): boolean {
    const start = this.field(2 * value.length);
    const { bytes } = this;
    let at = start;
    for (let index = 0; index < value.length; index++) {
      const code = value.charCodeAt(index);
      if (code === 0 || code >= 0x800) {
        this.length = start - 4;
        return false;
      }
      if (code >= 0x80) bytes[at++] = 0xc0 | (code >> 6);
      bytes[at++] = code < 0x80 ? code : 0x80 | (code & 0x3f);
    }
    this.view.setInt32(start - 4, at - start);
    this.length = at;
    return true;
  }

  /** What was written, which is valid until more is. */
  take(): Buffer {
    const written = this.bytes.subarray(0, this.length);
    this.length = 0;
    return written;
  }
}
