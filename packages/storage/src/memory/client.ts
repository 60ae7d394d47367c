import { bytesSource } from "@hibana/records";
import {
  type Host,
  joiningSource,
  joinPieces,
  type MemoryClient,
  type PageBuffer,
  sliceSpans,
  type Tenant,
  throwIfCancelled,
  totalLength,
  type Written,
} from "@hibana/task";
import { type SlabAt, SpanCursor, WINDOW_BYTES, wholePages } from "./addresses.ts";
import {
  AcquireMemory,
  EndLease,
  GetSlab,
  INLINE_BYTES,
  LeasePages,
  type MemoryOptions,
  ReleaseMemory,
} from "./protocol.ts";
import type { Slab } from "./slabs.ts";

const FIRST_STEP_BYTES = 256 * 1024;

interface Lease {
  readonly leaseId: number;
  readonly tenant: Tenant;
  readonly stepBytes: number;
}

/** Collects bytes in the heap while they are few, and in pages from then on. */
class LeasedBuffer implements PageBuffer {
  length = 0;
  private readonly host: Host;
  private readonly lease: Lease;
  private readonly slabAt: SlabAt;
  private readonly inline: Uint8Array[] = [];
  private readonly pages: SpanCursor;
  private capacity = 0;
  private isLeased = false;

  constructor(host: Host, slabAt: SlabAt, lease: Lease) {
    this.host = host;
    this.slabAt = slabAt;
    this.lease = lease;
    this.pages = new SpanCursor(slabAt);
  }

  append(pieces: readonly Uint8Array[]): boolean {
    const length = this.length + totalLength(pieces);
    if (length <= INLINE_BYTES) {
      this.inline.push(joinPieces(pieces));
    } else {
      throwIfCancelled(this.host);
      if (length > this.capacity && !this.grow(length - this.capacity)) return false;
      for (const piece of this.inline.splice(0)) this.copyIn(piece);
      for (const piece of pieces) this.copyIn(piece);
    }
    this.length = length;
    return true;
  }

  *contents(): Generator<Uint8Array> {
    yield* this.inline;
    const cursor = new SpanCursor(this.slabAt, sliceSpans(this.pages.spans, 0, this.length));
    for (let view = cursor.take(WINDOW_BYTES); view.length > 0; view = cursor.take(WINDOW_BYTES)) yield view;
  }

  finish(): Written {
    return this.capacity === 0 ? joinPieces(this.inline) : { leaseId: this.lease.leaseId, length: this.length };
  }

  discard(): void {
    if (this.isLeased) this.host.send(EndLease, this.lease.leaseId);
    this.isLeased = false;
  }

  private grow(needed: number): boolean {
    const { leaseId, tenant, stepBytes } = this.lease;
    const bytes = wholePages(Math.max(needed, Math.min(Math.max(this.capacity, FIRST_STEP_BYTES), stepBytes)));
    this.isLeased = true;
    const added = this.host.call(LeasePages, { leaseId, tenant, bytes });
    if (!added) return false;
    this.pages.extend(added);
    this.capacity += bytes;
    return true;
  }

  private copyIn(piece: Uint8Array): void {
    for (let done = 0; done < piece.length; ) {
      const target = this.pages.take(piece.length - done);
      target.set(piece.subarray(done, done + target.length));
      done += target.length;
    }
  }
}

export function memoryClient(host: Host, { stepBytes }: MemoryOptions): MemoryClient {
  const slabs: Slab[] = [];
  const slabAt: SlabAt = (index) => {
    slabs[index] ??= host.call(GetSlab, index);
    return slabs[index];
  };
  let leases = 0;
  return {
    acquire: (_task, bytes) => host.call(AcquireMemory, bytes),
    release: (_task, bytes) => host.send(ReleaseMemory, bytes),
    buffer: (tenant) => new LeasedBuffer(host, slabAt, { leaseId: leases++, tenant, stepBytes }),
    source(shared, buffer) {
      if (shared instanceof Uint8Array) return bytesSource(shared);
      const cursor = new SpanCursor(slabAt, shared);
      return joiningSource((length) => cursor.take(length), buffer);
    },
  };
}
