import { type ClusterAdmin, type ClusterStatus, dropArchive, findJob, type JobStatus } from "@hibana/cluster";
import type { ClusterError, Config, ConfigError } from "@hibana/core";
import type { V1Job, V1Lease, V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import * as Clock from "effect/Clock";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { type Api, cannot, connect, type Stored } from "./api/client.ts";
import { hasExpired } from "./lease.ts";
import { CONTAINER, CORES_ANNOTATION, ID_LABEL, MANAGED, NAME_ANNOTATION, selectorOf } from "./pod/spec.ts";
import { stateOf } from "./pod/state.ts";
import { NATS_ANNOTATION, onNats, submitDriver } from "./submit.ts";

type Pods = readonly Stored<V1Pod>[];

function oldestFirst(pods: Pods): Pods {
  const key = ({ metadata }: Stored<V1Pod>): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return pods.toSorted((a, b) => key(a).localeCompare(key(b), "en", { numeric: true }));
}

function timeOf(time: Date | undefined): number | undefined {
  return time && new Date(time).getTime();
}

function basics(
  { name: id = "", annotations, creationTimestamp }: V1ObjectMeta,
  pods: Pods,
): Omit<JobStatus, "kind" | "state" | "detail"> {
  const running = pods.filter(({ status }) => status?.phase === "Running");
  const cores = running.reduce((sum, { metadata }) => sum + Number(metadata.annotations?.[CORES_ANNOTATION] ?? 0), 0);
  return { id, name: annotations?.[NAME_ANNOTATION] ?? "", cores, startTime: timeOf(creationTimestamp) };
}

function driverStatus({ metadata, status }: Stored<V1Job>, pods: Pods): JobStatus {
  const known = { ...basics(metadata, pods), kind: "driver" } as const;
  const pod = oldestFirst(pods).at(-1);
  const { exit, obstacle, isRunning } = stateOf(pod ?? {}, "driver");
  const condition = (name: string) =>
    status?.conditions?.find(({ type, status }) => type === name && status === "True");
  const endTime = timeOf((condition("Complete") ?? condition("Failed"))?.lastTransitionTime);
  if (condition("Complete")) return { ...known, endTime, state: "finished", detail: "" };
  if (condition("Failed"))
    return { ...known, endTime, state: "failed", detail: `It ended because ${exit?.reason ?? "its pod was deleted"}` };
  if (exit?.outcome === "finished" || (isRunning && !exit))
    return { ...known, state: "running", detail: `It is in the pod ${pod?.metadata.name}, on ${pod?.spec?.nodeName}.` };
  const starting = pod
    ? `Its pod ${obstacle?.why ?? "is starting."}`
    : `It has no pod yet. See \`kubectl describe job ${known.id}\`.`;
  return { ...known, state: "waiting", detail: exit ? `Its last run ended because ${exit.reason}` : starting };
}

function applicationStatus(lease: Stored<V1Lease>, pods: Pods, now: number): JobStatus {
  const known = { ...basics(lease.metadata, pods), kind: "application" } as const;
  if (hasExpired(lease, now))
    return {
      ...known,
      endTime: timeOf(lease.spec?.renewTime) ?? known.startTime,
      state: "lost",
      detail: "Its driver fell silent. The next application removes its pods.",
    };
  const obstacle = pods.map((pod) => stateOf(pod, "executor").obstacle).find((each) => each);
  return {
    ...known,
    state: known.cores > 0 ? "running" : "waiting",
    detail: obstacle ? `An executor pod ${obstacle.why}` : "",
  };
}

function statusOf(api: Api): Effect.Effect<ClusterStatus, ClusterError> {
  return Effect.all([api.list("jobs", MANAGED), api.list("leases", MANAGED), api.list("pods", MANAGED)]).pipe(
    Effect.zipWith(Clock.currentTimeMillis, ([drivers, applications, pods], now): ClusterStatus => {
      const byOwner = Map.groupBy(pods.items, ({ metadata }) => metadata.labels?.[ID_LABEL]);
      const jobs = [
        ...drivers.items.map((job) => driverStatus(job, byOwner.get(job.metadata.name) ?? [])),
        ...applications.items.map((lease) => applicationStatus(lease, byOwner.get(lease.metadata.name) ?? [], now)),
      ];
      return { masterId: `k8s://${api.server} (namespace ${api.namespace})`, state: "alive", nodes: [], jobs };
    }),
    cannot("list Hibana's jobs"),
  );
}

function kill(api: Api, { id, kind }: JobStatus): Effect.Effect<void, ClusterError, Config> {
  return Effect.gen(function* () {
    if (kind === "application") return yield* api.remove("leases", id);
    const { metadata } = yield* api.get("jobs", id);
    yield* api.remove("jobs", id);
    if (!metadata.annotations?.[NATS_ANNOTATION]) return;
    yield* Effect.catchAll(onNats(dropArchive(id)), ({ message }) =>
      Console.error(`The code of ${id} may still be in NATS: ${message}`),
    );
  }).pipe(cannot(`kill ${id}`));
}

function printLogs(api: Api, id: string): Effect.Effect<void, ClusterError> {
  return Effect.gen(function* () {
    const { state } = yield* findJob(yield* statusOf(api), id);
    const reading = cannot(`read the logs of ${id}`);
    const { items } = yield* reading(api.list("pods", selectorOf(id)));
    const started = oldestFirst(items).filter(({ status }) => status?.phase !== "Pending");
    if (started.length === 0) yield* Console.error(`No pod has a log of ${id}, which is ${state}.`);
    for (const { metadata, spec } of started) {
      yield* Console.error(`== ${metadata.name} on ${spec?.nodeName} ==`);
      yield* reading(api.printLog(metadata.name, CONTAINER));
    }
  });
}

export function kubernetesAdmin(master: string): Effect.Effect<ClusterAdmin, ConfigError, Config> {
  return Effect.map(connect(master), (api) => ({
    status: statusOf(api),
    submit: (submission, archive) => submitDriver(api, submission, archive),
    kill: (job) => Effect.as(kill(api, job), `${job.id} is being killed.`),
    printLogs: (id) => printLogs(api, id),
  }));
}
