/** Rounds up to a multiple of 8, so that any typed array can view what follows. */
export function aligned(bytes: number): number {
  return bytes + (-bytes & 7);
}
