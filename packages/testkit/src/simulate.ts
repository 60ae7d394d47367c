import type { Policy } from "@hibana/core";
import { defaultPolicy } from "@hibana/scheduler";
import { standardInvariants } from "./invariants/index.ts";
import type { Invariant, Observation, SimulatedJob, Watcher } from "./simulator/observation.ts";
import type { Scenario } from "./simulator/scenario.ts";
import { Simulation } from "./simulator/simulation.ts";
import { formatTrace } from "./simulator/trace.ts";

export interface SimulateOptions {
  /** The default is the built-in FIFO and FAIR policy. */
  readonly policy?: Policy | undefined;
  /** The default is `standardInvariants`. With none, nothing is traced either, and the run is several times as fast. */
  readonly invariants?: readonly Invariant[] | undefined;
}

export interface Violation {
  /** The invariant's name, or `noCrash` if the scheduler or the policy threw. */
  readonly invariant: string;
  readonly message: string;
  readonly time: number;
}

export interface Outcome {
  /** The first one. The run stops there. */
  readonly violation: Violation | undefined;
  readonly jobs: readonly SimulatedJob[];
  readonly steps: number;
  readonly observations: readonly Observation[];
  trace(): string[];
}

/** Runs one scenario on virtual time, and checks the invariants at every step. */
export function simulate(scenario: Scenario, options: SimulateOptions = {}): Outcome {
  const { policy = defaultPolicy, invariants = standardInvariants } = options;
  const simulation = new Simulation(scenario, policy);
  const observations: Observation[] = [];
  let violation: Violation | undefined;
  const blame = (invariant: string, message: string): void => {
    violation ??= { invariant, message, time: simulation.clock.now };
  };

  const record = (observation: Observation): void => void observations.push(observation);
  if (invariants.length > 0) simulation.watchers.push({ afterStep: record, commitAsked: record, faultBegan: record });
  for (const invariant of invariants) {
    const watcher = invariant.watch(simulation);
    simulation.watchers.push(guard(watcher, (error) => blame(invariant.name, error.message)));
  }
  // A watcher's error is held until the step is over, so that the scheduler never sees it and the trace is whole.
  const stop = new Error("An invariant is broken.");
  const stopIfBroken = (): void => {
    if (violation) throw stop;
  };
  if (invariants.length > 0) simulation.watchers.push({ afterStep: stopIfBroken });
  try {
    simulation.run();
  } catch (error) {
    if (simulation.steps === 0) throw error;
    blame("noCrash", (error as Error).stack ?? String(error));
  }
  const { jobs, steps } = simulation;
  return { violation, jobs, steps, observations, trace: () => formatTrace(observations) };
}

function guard(watcher: Watcher, onError: (error: Error) => void): Watcher {
  const guarded = (name: keyof Watcher) => (seen: never) => {
    try {
      watcher[name]?.(seen);
    } catch (error) {
      onError(error as Error);
    }
  };
  const hooks = ["stageStarting", "afterStep", "commitAsked", "faultBegan", "atEnd"] as const;
  return Object.fromEntries(hooks.filter((name) => watcher[name]).map((name) => [name, guarded(name)]));
}
