import { MasterMachine, NOTED } from "@hibana/cluster";
import { YarnApplication } from "./application.ts";
import { assign, summonNodes } from "./assignment.ts";
import { answerAllocate } from "./attempts.ts";
import { CapacityBook, type YarnPolicy } from "./capacity.ts";
import { describeSubmission } from "./describe.ts";
import { preempt } from "./preemption.ts";
import type { Answer, Description, Request, Saved } from "./protocol.ts";
import { queueTable } from "./tables.ts";

/** Gives the application, or the reason why it is refused. */
function admit(book: CapacityBook, description: Description): YarnApplication | string {
  const { cluster } = book;
  const known = cluster.applications.get(description.id) ?? cluster.whyEnded(description.id);
  if (known) return known;
  const queue = book.queues.find(description.queue);
  if (typeof queue === "string") return queue;
  const key = description.launch._tag === "Driver" ? "driver" : "yarn.am";
  const tooLarge =
    cluster.tooLarge("an application master", book.rounded(description.master), `"${key}.cores" or "${key}.memory"`) ??
    // A hosted script may yet choose another size.
    (key === "yarn.am" && book.whyExecutorTooLarge(description.executor));
  if (tooLarge) return tooLarge;
  const order = cluster.admit(description, `has joined queue ${queue.path}`);
  const application = new YarnApplication(book, description, queue, order);
  application.save();
  summonNodes(book, application);
  return application;
}

/** Shares nodes among capacity queues. It starts each application's master, and grants what that asks for. */
export function resourceManager(
  term: number,
  saved: readonly Saved[],
  policy: YarnPolicy,
): MasterMachine<Request, Answer, Saved> {
  const book = new CapacityBook(term, policy);
  const { cluster, queues } = book;
  const summonForAll = (): void => {
    for (const application of cluster.applications.values()) summonNodes(book, application);
  };

  return new MasterMachine(cluster, saved, {
    restore(record) {
      const queue = queues.find(record.description.queue);
      const home = typeof queue === "string" ? queues.leaves[0] : queue;
      const application = new YarnApplication(book, record.description, home, record.order);
      application.restore(record);
      if (typeof queue === "string") cluster.end(application, "failed", `The new master lacks its queue. ${queue}`);
      else if (record.killed) application.kill();
    },
    recovered: summonForAll,
    submit(submission) {
      const description = describeSubmission(submission);
      if (typeof description === "string") return description;
      const admitted = cluster.ended.has(submission.driverId) || admit(book, description);
      return typeof admitted === "string" ? admitted : undefined;
    },
    answer(request) {
      if (request._tag === "Submit") {
        const application = admit(book, request.description);
        if (typeof application === "string") return application;
        application.silentMs = 0;
        return { _tag: "Report", standing: application.standing() };
      }
      const application = cluster.applications.get(request.applicationId);
      if (application?.master?.id !== request.attemptId)
        return cluster.whyEnded(request.applicationId) ?? "This attempt of the application master was given up.";
      if (request._tag === "Allocate") return answerAllocate(book, application, request);
      if (application.kind === "driver") {
        // The script goes on, and its exit code is the final status.
        application.register(undefined, "its context was stopped");
        application.save();
      } else cluster.end(application, request.failure ? "failed" : "finished", request.failure);
      return NOTED;
    },
    workerReported(node, allocate) {
      allocate();
      if (!cluster.recovering) assign(book, node);
    },
    tick(elapsedMs) {
      if (policy.gracePeriodMs !== undefined) preempt(book, elapsedMs, policy.gracePeriodMs);
      summonForAll();
    },
    tables: () => [queueTable(book)],
  });
}
