import { constants } from "node:os";
import type { Ending, HibanaContext, Lifecycle } from "@hibana/core";
import { runtime } from "@hibana/runtime";
import { failureReport, reportOf, watchUncaught } from "@hibana/ui";

// Ties contexts to the process: they stop when it ends and learn how it ended, and Ctrl-C cancels their jobs.

const SIGNALLED = {
  SIGINT: { status: "cancelled", reason: "Ctrl-C was pressed." },
  SIGTERM: { status: "killed", reason: "The process was told to end by SIGTERM." },
} as const satisfies Record<string, Ending>;
type Signal = keyof typeof SIGNALLED;
const SIGNALS = Object.keys(SIGNALLED) as Signal[];

/** How long a handler of uncaught errors may take to exit, for the error to count as the cause. */
const HANDLER_MS = 5000;

const running = new Map<HibanaContext, Lifecycle>();
/** The process's end is theirs too, unless it has gone on to start another context. */
const stopped = new Map<HibanaContext, Lifecycle>();
/** The error that nothing caught, which the program's handler may yet get over. */
let uncaught: { readonly error: unknown; readonly isFatal: boolean } | undefined;
/** A `once` handler is gone by the time that ours is called, on a runtime that cannot put ours first. */
let justLeft: string | undefined;
let unwatchExit: (() => void) | undefined;

function exitCodeOf(signal: Signal): number {
  return 128 + constants.signals[signal];
}

function endingOf({ driver }: HibanaContext, code: number): Ending {
  if (uncaught) {
    const isCancelled = Object(uncaught.error)._tag === "JobCancelledError";
    return { status: isCancelled ? "cancelled" : "failed", reason: failureReport(uncaught.error) };
  }
  const signal = SIGNALS.find((name) => exitCodeOf(name) === code);
  const last = driver.lastFailure && ` Its last action had failed:\n${reportOf(driver.lastFailure)}`;
  return {
    status: signal ? SIGNALLED[signal].status : "failed",
    reason: `The process exited with code ${code}.${last ?? ""}`,
  };
}

function onExit(code: number): void {
  for (const [context, lifecycle] of [...stopped, ...running]) {
    if (code !== 0) lifecycle.end(endingOf(context, code));
    lifecycle.exit();
  }
}

function onUncaught(error: unknown, isFatal: boolean): void {
  if (uncaught?.isFatal) return;
  const latest = { error, isFatal };
  uncaught = latest;
  if (!isFatal) setTimeout(() => (uncaught = uncaught === latest ? undefined : uncaught), HANDLER_MS).unref();
  // Such a runtime ends at once, perhaps with no `exit` event. Another lets a pending top-level `await` finish first.
  else if (runtime.monitorsRejections) onExit(1);
}

async function stopAll(): Promise<void> {
  await Promise.allSettled(Array.from(running.keys(), (context) => context.stop()));
}

/** Ends the process as the signal would have, but tidily. */
function onSignal(signal: Signal): void {
  if (process.listenerCount(signal) > 1 || justLeft === signal) {
    // The signal is the program's. Some libraries' handlers end the process only if they find no other.
    process.off(signal, handlers[signal]);
    return;
  }
  const cancelled =
    signal === "SIGINT" && [...running.keys()].filter(({ driver }) => driver.cancel("Ctrl-C was pressed"));
  if (cancelled && cancelled.length > 0) return;
  for (const [{ driver }, lifecycle] of running) {
    driver.isHalted = true;
    lifecycle.end(SIGNALLED[signal]);
  }
  // Whatever else the program does meanwhile must not end the process first, or differently.
  process.on("uncaughtException", () => {}).on("unhandledRejection", () => {});
  setInterval(() => {}, 2 ** 30);
  void stopAll().then(() => process.exit(exitCodeOf(signal)));
}

const handlers = {
  beforeExit: (): void => void stopAll(),
  SIGINT: (): void => onSignal("SIGINT"),
  SIGTERM: (): void => onSignal("SIGTERM"),
  removeListener(event: string): void {
    justLeft = event;
    queueMicrotask(() => (justLeft = undefined));
  },
};

function listen(isOn: boolean): void {
  const emitter: NodeJS.EventEmitter = process;
  for (const [event, handler] of Object.entries(handlers)) {
    const isListening = emitter.listeners(event).includes(handler);
    if (isOn && !isListening) emitter.prependListener(event, handler);
    else if (!isOn) emitter.off(event, handler);
  }
}

/** From now on, one of Hibana's errors that nothing catches is reported briefly. */
export function watchProcess(): void {
  watchUncaught(onUncaught);
  unwatchExit?.();
  unwatchExit = runtime.watchExit(onExit);
}

/** Returns the function to call when the context stops. */
export function followProcess(context: HibanaContext, lifecycle: Lifecycle): () => void {
  stopped.clear();
  running.set(context, lifecycle);
  listen(true);
  return () => {
    if (running.delete(context)) stopped.set(context, lifecycle);
    if (running.size === 0) listen(false);
  };
}
