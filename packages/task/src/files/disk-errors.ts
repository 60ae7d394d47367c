import { dirname } from "node:path";
import { CorruptDataError } from "@hibana/records";

export class DiskFullError extends Error {
  readonly _tag = "DiskFullError";
  override name = "DiskFullError";
}

export function errorCode(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

/** What to throw when writing a scratch file failed: a full disk is explained, and anything else is left as it is. */
export function explainWriteError(error: unknown, path: string): Error {
  if (errorCode(error) !== "ENOSPC" && errorCode(error) !== "EDQUOT") return error as Error;
  const remedy = 'Free some space there, or set "local.dir" to a folder on a larger disk.';
  return new DiskFullError(`No space is left on the disk that holds ${dirname(path)}. ${remedy}`, { cause: error });
}

/** Whether reading failed because the stored bytes are damaged or gone, so that computing them again would help. */
export function isDataLoss(error: unknown): error is Error {
  return error instanceof CorruptDataError || errorCode(error) === "ENOENT" || errorCode(error) === "EIO";
}
