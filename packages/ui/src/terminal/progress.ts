import { writeSync } from "node:fs";
import { EventBus, sleepInBackground } from "@hibana/core";
import { orElse } from "@hibana/runtime";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { bytes, count, duration, printable, rate, shorten } from "../format.ts";
import type { Run, StageSummary } from "../model/run.ts";
import type { Tracker } from "../model/tracker.ts";

const QUIET_MS = 500;
const REDRAW_MS = 200;
const MAX_BARS = 6;
const BAR_WIDTH = 20;
const ERASE_BELOW = "\x1b[J";
const CONSOLE_METHODS = ["log", "info", "debug", "warn", "error", "table", "dir", "trace"] as const;

function figures({ tasks, totals, numTasks, startTime }: StageSummary, now: number): string {
  const done = Math.min(tasks.succeeded, numTasks);
  const seconds = Math.max(now - startTime, 1) / 1000;
  const read = totals.inputBytes + totals.shuffleReadBytes;
  const parts = [`${count(done)}/${count(numTasks)} tasks`];
  if (tasks.failed > 0) parts.push(`${count(tasks.failed)} failed`);
  if (done === 0) return [...parts, `${count(tasks.running)} running`].join(", ");
  parts.push(read > 0 ? `${bytes(read / seconds)}/s` : `${rate(done / seconds)} tasks/s`);
  return [...parts, `${duration(Math.ceil((seconds * (numTasks - done)) / done) * 1000 || 1000)} left`].join(", ");
}

function barOf(stage: StageSummary, now: number, columns: number): string {
  const filled = Math.floor(BAR_WIDTH * Math.min(1, stage.tasks.succeeded / stage.numTasks));
  const bar = columns < 80 ? "" : `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} `;
  const { stageId, operation, callSite } = stage.info;
  return `Stage ${stageId} ${bar}${figures(stage, now)}  ${operation} at ${callSite}`;
}

/** The lines to show: none until a job has run for half a second. */
export function progressLines(run: Run, now: number, columns: number): string[] {
  const isSlow = (id: number): boolean => now - (run.jobs.get(String(id))?.startTime ?? now) >= QUIET_MS;
  const stages = [...run.stages.values().filter(({ status, jobIds }) => status === "running" && jobIds.some(isSlow))];
  const lines = stages.slice(0, MAX_BARS).map((stage) => barOf(stage, now, columns));
  if (stages.length > MAX_BARS) lines.push(`and ${stages.length - MAX_BARS} more stages`);
  return lines.map((line) => shorten(printable(line).replace(/[\n\t]/g, " "), columns - 1));
}

/** A terminal that is busy or gone only misses a frame. */
function toTerminal(text: string): void {
  orElse(() => writeSync(2, text));
}

/** Has the program's own output call `before` first. Returns the function that undoes this. */
function interceptOutput(before: () => void): () => void {
  const targets = [
    ...CONSOLE_METHODS.map((name) => [console, name] as const),
    ...[process.stdout, process.stderr].map((stream) => [stream, "write"] as const),
  ];
  const undo = targets.map(([owner, name]) => {
    const original = Reflect.get(owner, name);
    const wrapped = (...args: unknown[]): unknown => {
      before();
      return Reflect.apply(original, owner, args);
    };
    Reflect.set(owner, name, wrapped);
    return () => Reflect.get(owner, name) === wrapped && Reflect.set(owner, name, original);
  });
  return () => {
    for (const restore of undo) restore();
  };
}

/**
 * Draws bars below the cursor and leaves the cursor where it was. Whoever prints next, in any thread, has only to erase
 * what is below, and a line that the program has half written is kept.
 */
export const showProgress = Effect.fnUntraced(function* (tracker: Tracker) {
  const { jobs } = tracker.run.app;
  let stopIntercepting: (() => void) | undefined;

  function erase(): void {
    if (!stopIntercepting) return;
    stopIntercepting();
    stopIntercepting = undefined;
    process.off("exit", erase);
    toTerminal(ERASE_BELOW);
  }

  function draw(now: number): void {
    const lines = jobs.running === 0 ? [] : progressLines(tracker.count(), now, process.stderr.columns || 80);
    if (lines.length === 0) return void erase();
    if (!stopIntercepting) {
      stopIntercepting = interceptOutput(erase);
      process.on("exit", erase);
    }
    // Moving down and back first does any scrolling, so that the saved position stays true.
    const makeRoom = `${"\x1bD".repeat(lines.length)}\x1b[${lines.length}A`;
    toTerminal(`${makeRoom}\x1b7${ERASE_BELOW}\r\n${lines.join("\r\n")}\x1b8`);
  }

  const unsubscribe = (yield* EventBus).subscribe(({ _tag }) => _tag === "JobEnded" && jobs.running === 0 && erase());
  yield* Effect.addFinalizer(() => Effect.andThen(Effect.sync(unsubscribe), erase));
  const frame = Effect.zipRight(sleepInBackground(REDRAW_MS), Effect.map(Clock.currentTimeMillis, draw));
  yield* frame.pipe(Effect.forever, Effect.interruptible, Effect.forkScoped);
});
