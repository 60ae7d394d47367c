import * as fc from "fast-check";
import { scenarios as anyScenarios } from "./arbitraries.ts";
import { type SimulateOptions, simulate, type Violation } from "./simulate.ts";
import type { Scenario } from "./simulator/scenario.ts";

const TRACE_LINES_SHOWN = 60;

export interface CheckOptions extends SimulateOptions {
  /** The default is `arbitraries.scenarios()`. */
  readonly scenarios?: fc.Arbitrary<Scenario> | undefined;
  /** The default is 200. */
  readonly runs?: number | undefined;
  /** The default is 0, so that a check gives the same answer every time. */
  readonly seed?: number | undefined;
  /** From a failure's message: goes straight to the shrunk scenario. */
  readonly path?: string | undefined;
  /** Whether to look for a smaller scenario that fails. The default is true. */
  readonly shrink?: boolean | undefined;
}

/** An invariant was broken. `simulate(error.scenario)`, with the same policy and invariants, breaks it again. */
export class InvariantViolation extends Error {
  override name = "InvariantViolation";
  readonly violation: Violation;
  readonly scenario: Scenario;
  readonly replay: { readonly seed: number; readonly path: string };

  constructor(
    violation: Violation,
    scenario: Scenario,
    trace: readonly string[],
    replay: InvariantViolation["replay"],
  ) {
    const hidden = trace.length - TRACE_LINES_SHOWN;
    const lines = [
      `${violation.invariant}: ${violation.message} (at ${violation.time.toFixed(1)} ms)`,
      "",
      ...(hidden > 0 ? [`(${hidden} earlier lines are in simulate(scenario).trace())`] : []),
      ...trace.slice(-TRACE_LINES_SHOWN),
      "",
      `Scenario: ${JSON.stringify(scenario)}`,
      `Replay with: { seed: ${replay.seed}, path: "${replay.path}" }`,
    ];
    super(lines.join("\n"));
    this.violation = violation;
    this.scenario = scenario;
    this.replay = replay;
  }
}

function report(details: fc.RunDetails<[Scenario]>, options: SimulateOptions): void {
  if (!details.failed) return;
  const { counterexample, errorInstance: cause, seed, counterexamplePath } = details;
  if (!counterexample) throw new Error("The scenarios could not be generated.", { cause });
  const { violation, trace } = simulate(counterexample[0], options);
  if (violation)
    throw new InvariantViolation(violation, counterexample[0], trace(), { seed, path: counterexamplePath ?? "" });
  throw new Error("A scenario failed and then passed: the policy or an invariant is not deterministic.");
}

/** Simulates random scenarios. If one breaks an invariant, it is shrunk, and rejects with an `InvariantViolation`. */
export async function checkScheduler(options: CheckOptions = {}): Promise<void> {
  const { scenarios = anyScenarios(), runs = 200, seed = 0, path, shrink = path === undefined } = options;
  const property = fc.property(scenarios, (scenario) => !simulate(scenario, options).violation);
  await fc.assert(property, {
    numRuns: runs,
    seed,
    ...(path === undefined ? {} : { path }),
    endOnFailure: !shrink,
    noDefaultPlugins: true,
    plugins: [() => ({ onAllRunsComplete: (details) => report(details, options) })],
  });
}
