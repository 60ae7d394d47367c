import { createHash, randomInt } from "node:crypto";
import { isRunning, processIdScope } from "@hibana/runtime";
import * as Context from "effect/Context";

// A staging folder's name says which process made it, and when, so that a later run can tell if it was abandoned.

const STAGING = String.raw`_temporary-([\da-f]{8})-(\d+)-(\d+)-([\da-f]{8})`;
const STAGING_NAME = new RegExp(`^${STAGING}$`);
const IN_STAGING = new RegExp(`/${STAGING}(?=/|$)`);
const ABANDONED_AFTER_MS = 7 * 24 * 3600 * 1000;

export interface Claim {
  readonly name: string;
  /** Sets this job's files apart from those of other jobs in the same folder. */
  readonly jobId: string;
  release(): void;
}

export interface Claims {
  claim(): Claim;
  ownerOf(name: string): "running" | "dead" | "unknown";
}

function processClaims(): Claims {
  const hostId = createHash("sha256").update(processIdScope()).digest("hex").slice(0, 8);
  const running = new Set<string>();
  // Serial numbers from a random start tell this thread's ended claims from another thread's, with no record of each.
  const first = randomInt(2 ** 31);
  let next = first;
  return {
    claim() {
      const [now, serial] = [Date.now(), (next++).toString(16).padStart(8, "0")];
      const name = `_temporary-${hostId}-${process.pid}-${now}-${serial}`;
      running.add(name);
      return { name, jobId: now.toString(36) + serial, release: () => void running.delete(name) };
    },
    ownerOf(name) {
      const [, host, pid, time, hex] = STAGING_NAME.exec(name) ?? [];
      if (running.has(name)) return "running";
      if (host !== hostId) return "unknown";
      if (Number(pid) !== process.pid) return isRunning(Number(pid)) ? "running" : "dead";
      const serial = Number.parseInt(hex, 16);
      const isOlder = Number(time) < Date.now() - process.uptime() * 1000;
      return isOlder || (serial >= first && serial < next) ? "dead" : "unknown";
    },
  };
}

/** This process, as the owner of staging folders. A simulation gives each of its processes another. */
export class Owners extends Context.Reference<Owners>()("hibana/Owners", { defaultValue: processClaims }) {}

/** The staging folder that a path is, or is in. */
export function stagingOf(path: string): string | undefined {
  const found = path.includes("/_temporary-") && IN_STAGING.exec(path);
  return found ? path.slice(0, found.index + found[0].length) : undefined;
}

export function isAbandoned({ ownerOf }: Claims, name: string): boolean {
  return ownerOf(name) === "dead" || Date.now() - Number(STAGING_NAME.exec(name)?.[3]) > ABANDONED_AFTER_MS;
}
