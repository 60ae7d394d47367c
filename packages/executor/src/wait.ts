/** Whether the work finished in time. */
export function waitAtMost(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
  const { promise: expired, resolve } = Promise.withResolvers<boolean>();
  const timer = setTimeout(resolve, milliseconds, false);
  return Promise.race([work.then(() => true), expired]).finally(() => clearTimeout(timer));
}
