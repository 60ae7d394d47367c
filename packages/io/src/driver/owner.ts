import { createHash, randomBytes } from "node:crypto";
import { isRunning, processIdScope } from "@hibana/runtime";

// A staging folder's name says which process made it, and when, so that a later run can tell if it was abandoned.

const STAGING_NAME = /^_temporary-([\da-f]{8})-(\d+)-(\d+)-([\da-f]{8})$/;
const ABANDONED_AFTER_MS = 7 * 24 * 3600 * 1000;

const ownClaims = new Map<string, "running" | "dead">();

const hostId = (): string => createHash("sha256").update(processIdScope()).digest("hex").slice(0, 8);

export interface Claim {
  readonly name: string;
  /** Sets this job's files apart from those of other jobs in the same folder. */
  readonly jobId: string;
  release(): void;
}

export function claimStaging(): Claim {
  const random = randomBytes(4).toString("hex");
  const now = Date.now();
  const name = `_temporary-${hostId()}-${process.pid}-${now}-${random}`;
  ownClaims.set(name, "running");
  return { name, jobId: now.toString(36) + random, release: () => void ownClaims.set(name, "dead") };
}

export function isStaging(name: string): boolean {
  return STAGING_NAME.test(name);
}

export function ownerOf(name: string): "running" | "dead" | "unknown" {
  const [, host, pid, time] = STAGING_NAME.exec(name) ?? [];
  const own = ownClaims.get(name);
  if (own) return own;
  if (host !== hostId()) return "unknown";
  if (Number(pid) === process.pid) return Number(time) < Date.now() - process.uptime() * 1000 ? "dead" : "unknown";
  return isRunning(Number(pid)) ? "running" : "dead";
}

export function isAbandoned(name: string): boolean {
  return ownerOf(name) === "dead" || Date.now() - Number(STAGING_NAME.exec(name)?.[3]) > ABANDONED_AFTER_MS;
}
