import { addsNumbers, ORDER_MATTERS } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { JobRequest, RunPlan } from "../driver/jobs.ts";
import type { Work } from "../driver/origin.ts";
import { Adapter } from "./adapter.ts";
import { freedomOfJob, noteText } from "./freedom.ts";
import type { Prober } from "./measures.ts";

// This folder is loaded by the first job that has a large shuffle by key.

/** Measures what a job's joins read, and runs it in the form that suits. `run` runs a job as it stands. */
export function runAdapted<Result>(request: JobRequest<Result>, run: RunPlan): Work<Result[]> {
  const { origin, dataset } = request;
  const probe: Prober = (model, layout, sink, note) =>
    run({ origin, sink, dataset: model.standIn({ level: undefined, notes: [note] }).adopt(layout) });
  const again = Effect.suspend(() => runAdapted(request, run));
  return Effect.gen(function* () {
    const adapter = new Adapter(probe, yield* dataset.driver.defaultParallelism);
    const freedom = freedomOfJob(request);
    const adapted = Effect.gen(function* () {
      if (request.sink.kind === "save" && !request.partitions)
        return yield* run({ ...request, dataset: yield* adapter.regrouped(origin, dataset, request.sink) });
      const last = yield* adapter.stage(dataset, freedom);
      const results = yield* run({ ...request, dataset: last.dataset });
      const sums = last.form ? freedom?.sums : undefined;
      if (!freedom || !sums || results.flat().every((total) => addsNumbers(total, sums))) return results;
      noteText(freedom);
      return yield* again;
    });
    return yield* Effect.catchAll(adapted, (error) => {
      if (adapter.checked.length === 0 || !error.message.includes(ORDER_MATTERS)) return Effect.fail(error);
      adapter.checked.splice(0).forEach(noteText);
      return again;
    });
  });
}
