export async function waitAtMost(milliseconds: number, work: Promise<unknown>): Promise<void> {
  const { promise: expired, resolve } = Promise.withResolvers();
  const timer = setTimeout(resolve, milliseconds);
  await Promise.race([work, expired]).finally(() => clearTimeout(timer));
}
