import type { ShuffleBlockOrigin } from "./contract/messages.ts";

/** Fails the job at once, because another attempt would fail the same way. */
export class PermanentError extends Error {
  override name = "PermanentError";
}

/** A shuffle block could not be read, so the stage that wrote it must run again. */
export class FetchFailure extends Error {
  override name = "FetchFailure";
  readonly origin: ShuffleBlockOrigin;

  constructor(message: string, origin: ShuffleBlockOrigin) {
    super(message);
    this.origin = origin;
  }
}

export class CommitDenied extends Error {
  override name = "CommitDenied";
}

/** A persisted partition failed part-way through being read. It has been dropped, so another attempt recomputes it. */
export class BlockLost extends Error {
  override name = "BlockLost";
}

/** Something has had retries of its own, so its `cause` fails the job without any task retries. */
export class RetriesExhausted extends PermanentError {}
