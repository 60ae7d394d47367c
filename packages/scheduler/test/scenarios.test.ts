// Replays each file in `scenarios/`. UPDATE_SCENARIOS=1 rewrites their decisions, to be reviewed as a diff.
import { expect, test } from "bun:test";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Harness } from "./harness.ts";

const FOLDER = join(import.meta.dir, "scenarios");
const DECISION = "  -> ";

/** What the scheduler decided, with none of its messages' wording. */
function decisionsOf(command, started) {
  const it = command.event ?? command;
  switch (it._tag) {
    case "StageSubmitted":
      return `start stage ${it.stage.stageId}.${it.stageAttempt} for job ${it.jobIds.join(" and ")}, tasks: ${it.numTasks}`;
    case "StageEnded":
      return `stage ${it.stageId}.${it.stageAttempt} ${it.status}`;
    case "Launch":
      return it.tasks.map(({ taskId, stageId, stageAttempt, partition }) => {
        const { speculative, locality = "queued" } = started.findLast(({ task }) => task.taskId === taskId)?.task ?? {};
        const how = speculative ? " (speculative)" : locality === "none" ? "" : ` (${locality})`;
        return `launch task ${taskId} on ${it.executorId}: stage ${stageId}.${stageAttempt}, partition ${partition}${how}`;
      });
    case "Kill":
    case "Recall":
      return it.taskIds.map((taskId) => `${it._tag.toLowerCase()} task ${taskId} on ${it.executorId}`);
    case "EndJob":
      return `job ${it.jobId} ${it.error ? `ends with ${it.error._tag}` : "succeeds"}`;
    default:
      return [];
  }
}

class Replay extends Harness {
  decisions = [];
  datasets = new Map();

  step(input) {
    const known = this.commands.length;
    super.step(input);
    const decisions = this.commands.slice(known).flatMap((command) => decisionsOf(command, this.sent("TaskStarted")));
    for (const each of decisions) this.decisions.push(input._tag === "Woken" ? `at ${this.now} ms, ${each}` : each);
  }

  /** A running task, or with `evenEnded` any that was launched. */
  task(id, evenEnded = false) {
    const launched = this.sent("Launch").flatMap(({ executorId, tasks }) =>
      tasks.map((task) => ({ ...task, executorId })),
    );
    return (
      (evenEnded ? launched : this.tasks).find(({ taskId }) => taskId === Number(id)) ??
      expect.unreachable(`Task ${id} is not running.`)
    );
  }

  play(line) {
    for (const [pattern, act] of STEPS) {
      const words = pattern.exec(line);
      if (!words) continue;
      act(this, ...words.slice(1));
      return this.decisions.splice(0).map((decision) => DECISION + decision);
    }
    throw new Error(`"${line}" is no step of a scenario.`);
  }
}

const outcomes = {
  succeeds: (h, task) =>
    h.succeed(task, h.now - h.sent("TaskStarted").find((event) => event.task.taskId === task.taskId).time || 1000),
  fails: (h, task) => h.fail(task),
  "is killed": (h, task) => h.end(task, { _tag: "Killed" }),
};

const STEPS = [
  [/^(#.*|set .*)?$/, () => {}],
  [/^(\w+) joins with (\d+) cores?(?: in rack (\w+))?$/, (h, id, cores, rack) => h.add(id, Number(cores), rack)],
  [/^(\w+) is lost$/, (h, id) => h.lose(id)],
  [
    /^(\w+) has (\d+) partitions?(?: on host (\w+))?$/,
    (h, name, count, host) =>
      h.datasets.set(name, h.source(Number(count), host && { preferredLocations: () => [{ host }] })),
  ],
  [
    /^(\w+) shuffles (\w+) into (\d+) partitions?$/,
    (h, name, parent, count) => h.datasets.set(name, h.reduce(h.datasets.get(parent), Number(count))),
  ],
  [/^submit (\w+)(?: to pool (\w+))?$/, (h, name, pool) => h.submit(h.datasets.get(name), { pool })],
  [/^cancel job (\d+)$/, (h, id) => h.cancel(Number(id))],
  [/^task (\d+) (succeeds|fails|is killed)$/, (h, id, outcome) => outcomes[outcome](h, h.task(id))],
  [/^task (\d+) cannot fetch from task (\d+)$/, (h, id, writer) => h.failFetch(h.task(id), h.task(writer, true))],
  [/^wait (\d+) ms$/, (h, ms) => h.wait(Number(ms))],
];

test.each(readdirSync(FOLDER))("%s", (name) => {
  const written = readFileSync(join(FOLDER, name), "utf8");
  const conf = Array.from(written.matchAll(/^set (\S+) (.*)$/gm), ([, key, value]) => [key, JSON.parse(value)]);
  const replay = new Replay({}, Object.fromEntries(conf));
  const steps = written.split("\n").filter((line) => !line.startsWith(DECISION));
  const replayed = steps.flatMap((line) => [line, ...replay.play(line)]).join("\n");
  if (process.env.UPDATE_SCENARIOS) writeFileSync(join(FOLDER, name), replayed);
  else expect(replayed).toBe(written);
});
