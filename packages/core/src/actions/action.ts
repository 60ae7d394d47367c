import { type Shippable, shipAs } from "@hibana/closure";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Effectable from "effect/Effectable";
import * as Exit from "effect/Exit";
import { callSite } from "../driver/call-site.ts";
import type { Driver } from "../driver/driver.ts";
import { currentScope, inScope } from "../driver/job-scope.ts";
import { loadPlanner, type Target } from "../driver/jobs.ts";
import { attempt, type Origin, type Work } from "../driver/origin.ts";
import type { HibanaError } from "../errors.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { withLogger } from "../logging.ts";

type Plan<Value> = (target: Target) => Work<Value>;

/** Saves and `foreach`es that were made but never started. */
const neverStarted = new Set<Origin>();

function reportNeverStarted(): void {
  for (const { operation, callSite } of neverStarted) {
    console.error(
      `hibana: ${operation} at ${callSite} never ran. An action starts when it is awaited or run as an Effect.`,
    );
  }
}

/** Throws the failure itself, where `Effect.runPromise` would wrap it. */
export async function runToPromise<Value>(effect: Effect.Effect<Value, unknown>, signal?: AbortSignal): Promise<Value> {
  const exit = await Effect.runPromiseExit(withLogger(effect), { signal });
  if (Exit.isSuccess(exit)) return exit.value;
  throw Cause.originalError(Cause.squash(exit.cause));
}

/**
 * A job that has not started. Await it, which runs it once however often it is awaited, or run it as an Effect, which
 * runs it each time and cancels it on interruption.
 */
export class Action<Value> extends Effectable.Class<Value, HibanaError> implements Promise<Value>, Shippable {
  readonly [Symbol.toStringTag]: string = "Action";
  readonly #effect: Work<Value>;
  readonly #origin: Origin | undefined;
  #promise: Promise<Value> | undefined;

  constructor(effect: Work<Value>, origin?: Origin) {
    super();
    this.#origin = origin;
    this.#effect = inScope(currentScope(), effect);
  }

  /** Run as an Effect, it is a span. */
  commit(): Work<Value> {
    if (!this.#origin) return this.#effect;
    const attributes = { "hibana.call_site": this.#origin.callSite };
    return Effect.withSpan(this.#effect, `hibana.${this.#origin.operation}`, { attributes, captureStackTrace: false });
  }

  // biome-ignore lint/suspicious/noThenProperty: being awaitable is the point
  then<Next = Value, Recovered = never>(
    onValue?: ((value: Value) => Next | PromiseLike<Next>) | null,
    onError?: ((error: HibanaError) => Recovered | PromiseLike<Recovered>) | null,
  ): Promise<Next | Recovered> {
    this.#promise ??= runToPromise(inScope(currentScope(), this.#effect));
    return this.#promise.then(onValue, onError);
  }

  catch<Recovered = never>(
    onError?: ((error: HibanaError) => Recovered | PromiseLike<Recovered>) | null,
  ): Promise<Value | Recovered> {
    return this.then(undefined, onError);
  }

  finally(onEnd?: (() => void) | null): Promise<Value> {
    return this.then().finally(onEnd);
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return `[Action${this.#origin ? ` ${this.#origin.operation}` : ""}: await it for its result]`;
  }

  [shipAs](): ReturnType<Shippable[typeof shipAs]> {
    return { refuse: "an action that has not been awaited", remedy: "Await it first, and capture the result." };
  }
}

/** `plan` is called once the dataset is resolved, and may throw `Misuse`. */
export function action<Value>(operation: string, dataset: Dataset, plan: Plan<Value>): Action<Value> {
  const origin = { operation, callSite: callSite() };
  return new Action(workOf(origin, dataset, plan), origin);
}

/** An action that is run only for what it does, so that forgetting to await it would go unnoticed. */
export function command<Value>(
  operation: string,
  driver: Driver,
  plan: (origin: Origin) => Work<Value>,
): Action<Value> {
  const origin = { operation, callSite: callSite() };
  if (!process.listeners("exit").includes(reportNeverStarted)) process.on("exit", reportNeverStarted);
  neverStarted.add(origin);
  const started = Effect.sync(() => neverStarted.delete(origin));
  const work = Effect.flatten(attempt(origin, () => plan(origin)));
  return new Action(Effect.zipRight(started, runOn(driver, origin, work)), origin);
}

export function workOf<Value>(origin: Origin, dataset: Dataset, plan: Plan<Value>): Work<Value> {
  const work = (resolved: Dataset): Work<Value> =>
    Effect.flatten(attempt(origin, () => plan({ origin, dataset: resolved })));
  return runOn(
    dataset.driver,
    origin,
    Effect.flatMap(
      Effect.suspend(() => resolveFor(origin, dataset)),
      work,
    ),
  );
}

/** Actions whose results do not depend on where one partition ends and the next begins. */
const BLIND_TO_PARTITIONS = new Set(["collect", "count", "take", "first", "isEmpty", "sum", "mean"]);

function resolveFor({ operation }: Origin, dataset: Dataset): Work<Dataset> {
  const isBlind = BLIND_TO_PARTITIONS.has(operation) && dataset.driver.settings.get("optimizer.enabled");
  const lineage = [dataset];
  for (const { definition, level, checkpoint } of isBlind ? lineage : []) {
    if (level || checkpoint) break;
    if (definition?.listFiltered) return Effect.flatMap(loadPlanner, ({ withoutListing }) => withoutListing(lineage));
    if (definition?.step && definition.parents.length === 1) lineage.push(definition.parents[0]);
  }
  return dataset.resolve();
}

function runOn<Value>(driver: Driver, origin: Origin, work: Work<Value>): Work<Value> {
  return Effect.matchEffect(driver.cancellable(work), {
    onSuccess(value) {
      driver.lastFailure = undefined;
      return Effect.succeed(value);
    },
    onFailure(error) {
      // The engine's own frames would only hide the line that matters.
      error.stack = `${error.name}: ${error.message}\n    at ${origin.operation} (${origin.callSite})`;
      return driver.failAction(origin, error);
    },
  });
}
