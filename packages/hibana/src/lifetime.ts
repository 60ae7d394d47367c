import { constants } from "node:os";
import type { HibanaContext } from "@hibana/core";

// Ties running contexts to the process: they stop when it ends, and Ctrl-C cancels their jobs.

const running = new Set<HibanaContext>();

async function stopAll(): Promise<void> {
  await Promise.allSettled(Array.from(running, (context) => context.stop()));
}

/** Ends the process as the signal would have, but tidily. A program with a handler of its own decides for itself. */
function onSignal(signal: "SIGINT" | "SIGTERM"): void {
  const cancelled = signal === "SIGINT" && [...running].filter(({ driver }) => driver.cancel("Ctrl-C was pressed"));
  if ((cancelled && cancelled.length > 0) || process.listenerCount(signal) > 1) return;
  const exit = (): never => process.exit(128 + constants.signals[signal]);
  // A job that stopping cancels would otherwise end the process first, as an uncaught error.
  process.on("uncaughtException", () => {}).on("unhandledRejection", () => {});
  void stopAll().then(exit);
}

const handlers = Object.entries<() => void>({
  beforeExit: (): void => void stopAll(),
  SIGINT: () => onSignal("SIGINT"),
  SIGTERM: () => onSignal("SIGTERM"),
});

/** Returns the function that lets go of the context again. */
export function followProcess(context: HibanaContext): () => void {
  if (running.size === 0) for (const [event, handler] of handlers) process.on(event, handler);
  running.add(context);
  return () => {
    running.delete(context);
    if (running.size === 0) for (const [event, handler] of handlers) process.off(event, handler);
  };
}
