const MAX_BALLAST_BYTES = 32 << 20;

const held = { ballast: new ArrayBuffer(0) };

/**
 * JavaScriptCore collects after allocating about twice the live heap. A thread keeps its data off that heap, so it
 * would collect every few megabytes. A buffer that is never touched counts as live, yet takes no memory.
 */
export function widenNursery(spareBytes: number): void {
  const bytes = Math.floor(Math.min(MAX_BALLAST_BYTES, spareBytes / 4));
  if (held.ballast.byteLength !== bytes) held.ballast = new ArrayBuffer(bytes);
}
