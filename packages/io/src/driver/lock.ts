import { FileError, sleepInBackground, steadyMillis } from "@hibana/core";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { childOf, nameOf, parentOf } from "../paths.ts";
import { Owners, stagingOf } from "./owner.ts";
import { backOff, CONCURRENT, exists, remove, statOf, textAt, type Volume, writeText } from "./volume.ts";

// One process at a time changes an output. A conditional write of `_COMMITTING` picks it. What makes that safe is a flag
// in its own staging folder, raised before it looks for others' flags: that also holds on a store with no conditional
// write, between an output and one inside it, and when two take over from a dead holder.

export const LOCK = "_COMMITTING";
const FLAG = "commit.flag";
const PULSE = "commit.pulse";
const PULSE_MS = 3000;
/** A holder that shows no life for this long loses its flag. It may only be paused, which the journal allows for. */
export const LEASE_MS = 30_000;
/** S3 refuses a clock that is 15 minutes out, so by any clock a pulse of this age has stopped. */
const SURELY_STOPPED_MS = 20 * 60_000;

/** The staging folder of a process that may change the output around it. */
export interface Holder {
  readonly volume: Volume;
  readonly staging: string;
}

const hasFlag = (volume: Volume, staging: string): Effect.Effect<boolean, FileError> =>
  exists(volume, childOf(staging, FLAG));

/** Fails if another process has taken over. */
export function confirm({ volume, staging }: Holder): Effect.Effect<void, FileError> {
  const path = parentOf(staging);
  const message = `Another process took over ${path}, after this one had not been heard from for ${LEASE_MS / 1000} seconds.`;
  return Effect.flatMap(hasFlag(volume, staging), (held) => (held ? Effect.void : new FileError({ path, message })));
}

/** Waits until a flag is lowered, or lowers it for an owner that is dead or silent. */
export function outwait(volume: Volume, staging: string): Effect.Effect<void, FileError> {
  return Effect.gen(function* () {
    const [{ ownerOf }, clock] = [yield* Owners, yield* Effect.clock];
    let last = { sign: "", at: 0 };
    for (let tries = 0; ; tries++) {
      const flag = yield* statOf(volume, childOf(staging, FLAG));
      if (!flag) return;
      const pulse = yield* statOf(volume, childOf(staging, PULSE));
      const sign = JSON.stringify([flag, pulse]);
      if (sign !== last.sign) last = { sign, at: steadyMillis(clock) };
      const age = (yield* Clock.currentTimeMillis) - Math.max(flag.modified ?? Infinity, pulse?.modified ?? 0);
      const isSilent = steadyMillis(clock) - last.at > LEASE_MS || age > SURELY_STOPPED_MS;
      if (isSilent || ownerOf(nameOf(staging)) === "dead") return yield* remove(volume, flag.path);
      yield* backOff(tries, 5, 1000);
    }
  });
}

/** Puts the holder's name in the lock, unless it names a staging folder whose flag is up. That one is the result. */
function takeLock({ volume, staging }: Holder): Effect.Effect<string | undefined, FileError> {
  const lock = childOf(parentOf(staging), LOCK);
  return Effect.gen(function* () {
    if (yield* volume.use("write", lock, (store) => store.createNew?.(lock, Buffer.from(nameOf(staging))))) return;
    const name = yield* Effect.orElseSucceed(textAt(volume, lock), () => undefined);
    const named = stagingOf(childOf(parentOf(staging), name ?? ""));
    if (named === staging) return;
    if (named && (yield* hasFlag(volume, named))) return named;
    yield* writeText(volume, lock, nameOf(staging));
  });
}

/**
 * Holds an output until the scope closes. `survey` finds the staging folders of all who might change the same files, and
 * the result is what it found once none of them had a flag. The lock stays behind while `isUnfinished`, to warn readers.
 */
export function hold<Survey extends { readonly stagings: readonly string[] }>(
  holder: Holder,
  survey: Effect.Effect<Survey, FileError>,
  isUnfinished: Effect.Effect<boolean, FileError>,
): Effect.Effect<Survey, FileError, Scope.Scope> {
  const { volume, staging } = holder;
  const [flag, lock] = [childOf(staging, FLAG), childOf(parentOf(staging), LOCK)];
  const flagged = (stagings: readonly string[]): Effect.Effect<string[], FileError> =>
    Effect.filter(
      stagings,
      (other) => (other === staging ? Effect.succeed(false) : hasFlag(volume, other)),
      CONCURRENT,
    );
  const unlock = Effect.gen(function* () {
    if ((yield* textAt(volume, lock)) === nameOf(staging) && !(yield* isUnfinished)) yield* remove(volume, lock);
  });
  let pulses = 0;
  const pulse = Effect.suspend(() => Effect.ignore(writeText(volume, childOf(staging, PULSE), String(++pulses))));
  return Effect.gen(function* () {
    yield* Effect.addFinalizer(() => Effect.zipRight(Effect.ignore(unlock), Effect.ignore(remove(volume, flag))));
    const beat = Effect.zipRight(sleepInBackground(PULSE_MS), Effect.uninterruptible(pulse));
    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(beat)));
    for (let tries = 0; ; tries++) {
      const winner = yield* Effect.uninterruptible(Effect.zipRight(writeText(volume, flag, ""), takeLock(holder)));
      let rivals = winner ? [winner] : yield* flagged((yield* survey).stagings);
      // A rival may have finished, flag and all, while the survey was under way. So only a later one is a true picture.
      const found = rivals.length === 0 && (yield* survey);
      if (found && (yield* hasFlag(volume, staging))) return found;
      if (!winner) {
        // Most are about to lower their flags, having lost the lock.
        yield* backOff(tries, 20, 1000);
        rivals = yield* flagged(rivals);
      }
      if (winner || rivals.some((rival) => rival < staging)) yield* remove(volume, flag);
      for (const rival of rivals) yield* outwait(volume, rival);
    }
  });
}
