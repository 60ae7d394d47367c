import { type Endpoint, endpoint, type Spans, type Tenant } from "@hibana/task";
import type { Slab } from "./slabs.ts";

/** Data up to this size takes no page: it travels in a message and lives in the main thread's heap. */
export const INLINE_BYTES = 16 * 1024;

export interface MemoryOptions {
  /** The most that a `PageBuffer` leases beyond what it needs. */
  readonly stepBytes: number;
}

export const AcquireMemory: Endpoint<number, boolean> = endpoint("memory.acquire");

export const ReleaseMemory: Endpoint<number> = endpoint("memory.release");

/** Adds whole pages to a lease, or gives `null` when there is no room. */
export const LeasePages: Endpoint<
  { readonly leaseId: number; readonly tenant: Tenant; readonly bytes: number },
  Spans | null
> = endpoint("memory.lease");

export const EndLease: Endpoint<number> = endpoint("memory.endLease");

export const GetSlab: Endpoint<number, Slab> = endpoint("memory.slab");
