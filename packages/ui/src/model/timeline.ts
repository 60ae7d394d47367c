import { naturally } from "../format.ts";
import type { Run, StageSummary } from "./run.ts";
import type { TaskState, TaskTable } from "./tasks.ts";

/** One task, or neighbours that are too short to tell apart. Times are in milliseconds since the stage started. */
export interface Bar {
  readonly start: number;
  end: number;
  readonly status: TaskState;
  readonly taskId: number;
  readonly partition: number;
  tasks: number;
}

export interface Timeline {
  readonly from: number;
  readonly to: number;
  /** An executor has a lane for each core that it used. */
  readonly executors: ReadonlyArray<{ readonly id: string; readonly lanes: Bar[][] }>;
}

/** About how many bars a timeline may have, and how many one lane may. */
const MAX_BARS = 12_000;
const MAX_STEPS = 600;

/** Short tasks are sent and reported in batches, so more seem to run at once than there are cores. Those are moved. */
function lanesOf(rows: readonly number[], starts: Float64Array, ends: Float64Array, cores: number): number[][] {
  const lanes: number[][] = [];
  const endOf = (lane: readonly number[]): number => ends[lane[lane.length - 1]];
  for (const row of rows.toSorted((a, b) => starts[a] - starts[b] || ends[a] - ends[b])) {
    let lane = lanes.find((lane) => endOf(lane) <= starts[row]);
    if (!lane && lanes.length >= cores) {
      lane = lanes.reduce((soonest, other) => (endOf(other) < endOf(soonest) ? other : soonest));
      starts[row] = endOf(lane);
      ends[row] = Math.max(ends[row], starts[row]);
    }
    if (lane) lane.push(row);
    else lanes.push([row]);
  }
  return lanes;
}

export function timelineOf(run: Run, stage: StageSummary, tasks: TaskTable, from = 0, until = Infinity): Timeline {
  const [starts, ends] = (["startTime", "endTime"] as const).map((column) =>
    tasks.column(column).map((time) => time - stage.startTime),
  );
  const last = ends.reduce((latest, end) => Math.max(latest, end), from + 1);
  const to = until > from ? Math.min(until, last) : last;
  const owners = tasks.column("executor");
  const rows = stage.executorIds.map((): number[] => []);
  for (let row = 0; row < tasks.length; row++) if (ends[row] >= from && starts[row] <= to) rows[owners[row]].push(row);
  const lanes = rows.map((own, position) =>
    lanesOf(own, starts, ends, run.executors.get(stage.executorIds[position])?.mostCores || Infinity),
  );
  const step = (to - from) / Math.max(10, Math.min(MAX_STEPS, MAX_BARS / lanes.flat().length));

  function barsOf(lane: readonly number[]): Bar[] {
    const bars: Bar[] = [];
    for (const row of lane) {
      const [previous, status] = [bars.at(-1), tasks.status(row)];
      if (previous?.status === status && ends[row] - previous.start < 2 * step) {
        previous.end = ends[row];
        previous.tasks++;
      } else {
        const [taskId, partition] = [tasks.get(row, "taskId"), tasks.get(row, "partition")];
        bars.push({ start: starts[row], end: ends[row], status, taskId, partition, tasks: 1 });
      }
    }
    return bars;
  }
  const executors = stage.executorIds.map((id, position) => ({ id, lanes: lanes[position].map(barsOf) }));
  return { from, to, executors: executors.sort((a, b) => naturally(a.id, b.id)) };
}
