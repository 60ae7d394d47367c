import {
  type Host,
  joinPieces,
  type MemoryClient,
  type PageBuffer,
  type Spans,
  type Tenant,
  throwIfCancelled,
  totalLength,
  type Written,
} from "@hibana/task";
import { viewsOf, wholePages } from "./addresses.ts";
import {
  AcquireMemory,
  EndLease,
  GetSlab,
  INLINE_BYTES,
  LeasePages,
  type MemoryOptions,
  ReleaseMemory,
} from "./protocol.ts";

const FIRST_STEP_BYTES = 256 * 1024;

interface Lease {
  readonly id: number;
  readonly stepBytes: number;
  /** More pages, or `undefined` when there is no room. */
  extend(bytes: number): Uint8Array[] | undefined;
}

/** Collects bytes in the heap while they are few, and in pages from then on. */
class LeasedBuffer implements PageBuffer {
  length = 0;
  private readonly host: Host;
  private readonly lease: Lease;
  private inline: Uint8Array[] = [];
  private pages: Uint8Array[] = [];
  private capacity = 0;
  private isLeased = false;
  /** Where the next byte goes. */
  private page = 0;
  private offset = 0;

  constructor(host: Host, lease: Lease) {
    this.host = host;
    this.lease = lease;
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

  contents(): Uint8Array[] {
    if (this.capacity === 0) return this.inline;
    return [...this.pages.slice(0, this.page), this.pages[this.page].subarray(0, this.offset)];
  }

  finish(): Written {
    return this.capacity === 0 ? joinPieces(this.inline) : { leaseId: this.lease.id, length: this.length };
  }

  discard(): void {
    if (this.isLeased) this.host.send(EndLease, this.lease.id);
    this.isLeased = false;
  }

  private grow(needed: number): boolean {
    const step = Math.min(Math.max(this.capacity, FIRST_STEP_BYTES), this.lease.stepBytes);
    this.isLeased = true;
    const added = this.lease.extend(wholePages(Math.max(needed, step)));
    if (!added) return false;
    this.pages = this.pages.concat(added);
    this.capacity += totalLength(added);
    return true;
  }

  private copyIn(piece: Uint8Array): void {
    let rest = piece;
    while (rest.length > this.pages[this.page].length - this.offset) {
      const room = this.pages[this.page].length - this.offset;
      this.pages[this.page++].set(rest.subarray(0, room), this.offset);
      rest = rest.subarray(room);
      this.offset = 0;
    }
    this.pages[this.page].set(rest, this.offset);
    this.offset += rest.length;
  }
}

export function memoryClient(host: Host, { stepBytes }: MemoryOptions): MemoryClient {
  const slabs: SharedArrayBuffer[] = [];
  const slabAt = (index: number): SharedArrayBuffer => {
    slabs[index] ??= host.call(GetSlab, index);
    return slabs[index];
  };
  const views = (spans: Spans): Uint8Array[] => viewsOf(spans, slabAt);
  let leases = 0;
  return {
    acquire: (_task, bytes) => host.call(AcquireMemory, bytes),
    release: (_task, bytes) => host.send(ReleaseMemory, bytes),
    views,
    buffer(tenant: Tenant): PageBuffer {
      const leaseId = leases++;
      const extend = (bytes: number): Uint8Array[] | undefined => {
        const spans = host.call(LeasePages, { leaseId, tenant, bytes });
        return spans ? views(spans) : undefined;
      };
      return new LeasedBuffer(host, { id: leaseId, stepBytes, extend });
    },
  };
}
