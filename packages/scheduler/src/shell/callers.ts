import { type ClusterError, type HibanaError, type Job, JobAbortedError, JobCancelledError } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { Input } from "../machine.ts";

/** The jobs that are being waited for. */
export class Callers {
  /** Set once the scheduler has broken down, and can end no job itself. */
  breakdown: ClusterError | undefined;
  private readonly waiting = new Map<number, { job: Job; resume(result: Effect.Effect<void, HibanaError>): void }>();
  private nextJobId = 0;
  private readonly dispatch: (input: Input) => void;

  constructor(dispatch: (input: Input) => void) {
    this.dispatch = dispatch;
  }

  run(job: Job): Effect.Effect<void, HibanaError> {
    return Effect.async((resume) => {
      if (this.breakdown) return resume(Effect.fail(this.breakdown));
      const jobId = this.nextJobId++;
      this.waiting.set(jobId, { job, resume });
      this.dispatch({ _tag: "JobSubmitted", jobId, job });
      return Effect.sync(() => {
        this.cancel(jobId, new JobCancelledError({ message: `${job.operation} at ${job.callSite} was interrupted.` }));
      });
    });
  }

  /** A callback that throws fails its own job, and no other. */
  deliver(jobId: number, callback: (job: Job) => void): void {
    const job = this.waiting.get(jobId)?.job;
    if (!job) return;
    try {
      callback(job);
    } catch (cause) {
      const message = `${job.operation} at ${job.callSite} failed on the driver while it took in a result: ${cause}`;
      this.cancel(jobId, new JobAbortedError({ message, cause }));
    }
  }

  end(jobId: number, error: HibanaError | undefined): void {
    const caller = this.waiting.get(jobId);
    this.waiting.delete(jobId);
    caller?.resume(error ? Effect.fail(error) : Effect.void);
  }

  /** Fails every job, now and from now on. The state machine hears too, in case it can still kill their tasks. */
  breakDown(error: ClusterError): void {
    if (this.breakdown) return;
    this.breakdown = error;
    for (const jobId of this.waiting.keys()) this.end(jobId, error);
    this.dispatch({ _tag: "Failed", error });
  }

  private cancel(jobId: number, error: HibanaError): void {
    this.end(jobId, error);
    this.dispatch({ _tag: "JobCancelled", jobId, error });
  }
}
