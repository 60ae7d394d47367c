import type { ContainerExit } from "../agent/container.ts";
import type { ClusterJob, JobProgress } from "./job.ts";
import type { SignOff } from "./protocol.ts";
import { type ClusterState, KILLED } from "./state.ts";

// An application and the submitted driver that runs it end with one status, which is the one in its history.

const AS_KILLED: JobProgress = { state: "killed", detail: KILLED };

/** The submitted driver in whose process the application runs. */
export function hostOf(cluster: ClusterState, applicationId: string): ClusterJob | undefined {
  return [...cluster.drivers.values(), ...cluster.applications.values()].find(
    ({ kind, info }) => kind === "driver" && cluster.chronicle.of(info.id).about?.applicationId === applicationId,
  );
}

function claimed({ ending, failure }: SignOff): JobProgress {
  if (ending) return { state: ending.status === "succeeded" ? "finished" : ending.status, detail: ending.reason };
  return { state: failure ? "failed" : "finished", detail: failure ?? "" };
}

/**
 * It may come twice: when the context stops, and when the process then ends badly. It may also come from a driver that
 * was given up for lost. Gives the refusal that tells the application that it was killed.
 */
export function signOff(cluster: ClusterState, request: SignOff): string | undefined {
  const { id } = request;
  const [application, host, earlier] = [cluster.applications.get(id), hostOf(cluster, id), cluster.ended.get(id)];
  const isOpen = !earlier || earlier.state === "lost" || (earlier.state === "finished" && request.ending !== undefined);
  const end = !isOpen ? earlier : host?.isKilled ? AS_KILLED : claimed(request);
  if (application) cluster.end(application, end.state, end.detail);
  else if (earlier && isOpen) cluster.recordEnd({ ...earlier, ...end, endTime: cluster.chronicle.nowMs });
  cluster.chronicle.doubt(id, request.isProvisional === true && end.state === "finished");
  if (host) cluster.chronicle.note(host.info.id, { end: { state: end.state, detail: end.detail } });
  return end.detail === KILLED ? KILLED : undefined;
}

/**
 * One run of a submitted driver is over. Gives how the driver ends, unless it is started again. `because` is the
 * manager's own account.
 */
export function endOfRun(
  cluster: ClusterState,
  driver: ClusterJob,
  { outcome }: ContainerExit,
  because: string,
  isWorkerLost: boolean,
): JobProgress {
  const { about, end: said } = cluster.chronicle.of(driver.info.id);
  let end: JobProgress = { state: about && !said ? "lost" : "failed", detail: because };
  if (driver.isKilled) end = AS_KILLED;
  else if (said && said.state !== "finished") end = outcome === "stopped" ? { ...said, detail: because } : said;
  else if (outcome === "finished") end = { state: "finished", detail: "" };
  // A driver whose worker is only cut off may still be running.
  const application = about && !isWorkerLost && cluster.applications.get(about.applicationId);
  if (application) cluster.end(application, end.state, end.detail);
  return end;
}
