import { ClusterState, executorSize, isUsable, MasterMachine, whyOverCap } from "@hibana/cluster";
import { StandaloneApplication, type StandalonePolicy } from "./application.ts";
import type { ApplicationBeat, Description, News, Saved } from "./protocol.ts";

/**
 * The standalone master. It serves drivers and then applications, each in order of arrival, and lets every one take all
 * that it asks for before the next gets anything.
 */
export function standaloneMaster(
  term: number,
  saved: readonly Saved[],
  policy: StandalonePolicy,
): MasterMachine<ApplicationBeat, News, Saved> {
  const cluster = new ClusterState<StandaloneApplication>(term, policy);

  /** Gives the application, or the reason why it is refused. */
  function register(description: Description): StandaloneApplication | string {
    const { id, maxCores = policy.defaultCores } = description;
    const size = executorSize(description);
    const refusal = cluster.whyRefused(description, size, whyOverCap(size.cores, maxCores));
    const known = refusal ?? cluster.applications.get(id);
    if (known) return known;
    const order = cluster.admit(description, "has registered");
    cluster.saveJob(id, { _tag: "Application", order, description } satisfies Saved);
    return new StandaloneApplication(cluster, policy, description);
  }

  return new MasterMachine<ApplicationBeat, News, Saved>(cluster, saved, {
    restore: ({ description }) => cluster.wake(new StandaloneApplication(cluster, policy, description).info.id),
    isRecovering: () => cluster.applications.values().some((application) => !application.known),
    answer(beat, allocate) {
      const application = register(beat.description);
      if (typeof application === "string") return application;
      const failure = application.hear(beat);
      allocate();
      return failure ?? application.news();
    },
    workerReported: (_worker, allocate) => allocate(),
    allocate() {
      const usable = [...cluster.workers.values()].filter(isUsable);
      for (const application of cluster.applications.values()) application.grantExecutors(usable);
    },
  });
}
