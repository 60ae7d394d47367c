import { afterAll } from "bun:test";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createContext } from "hibana";

/** One context for a whole test file, with a scratch folder that also takes its checkpoints. */
export async function sharedApplication(conf = {}, master = "local[2]") {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "hibana-rdd-")));
  const sc = await createContext({ master, conf });
  sc.setCheckpointDir(dir);
  afterAll(async () => {
    await sc.stop();
    rmSync(dir, { recursive: true });
  });
  return { sc, dir };
}

/** The value of some work, and the jobs, stages and tasks that it ran. */
export async function observe(sc, work) {
  const events = [];
  const stop = sc.addListener((event) => events.push(event));
  const value = await Promise.resolve(work).finally(stop);
  const heard = (tag) => events.filter(({ _tag }) => _tag === tag);
  return { value, jobs: heard("JobStarted"), stages: heard("StageSubmitted"), tasks: heard("TaskStarted") };
}

/** What the work throws. */
export function failureOf(work) {
  return work.then(
    (value) => Promise.reject(new Error(`Expected a failure, but got ${Bun.inspect(value)}`)),
    (error) => error,
  );
}
