import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";

/** How an application ended. The history, a master and `hibana status` all show this one. */
export interface Ending {
  readonly status: "succeeded" | "failed" | "cancelled" | "killed";
  /** The error as the terminal gave it, or else what ended the process. It may hold secrets. */
  readonly reason: string;
}

const SUCCEEDED: Ending = { status: "succeeded", reason: "" };

/**
 * A driver that its worker kills by force can record nothing. So the worker names a file in this variable, the driver
 * lists paths in it, one a line, and the worker writes the reason to each of them after such a kill.
 */
export const KILL_NOTES_VARIABLE = "HIBANA_KILL_NOTES";

/** Where an application's pages can be had. */
export interface Pages {
  readonly uiUrl?: string | undefined;
  /** The folder that it records in, with the limits that anyone who stores its batches must keep to. */
  readonly history?:
    | { readonly dir: string; readonly maxRuns: number; readonly maxAgeMs: number; readonly maxBytes: number }
    | undefined;
}

/**
 * What those who report on an application have in common. A context usually stops before its process ends, as when
 * `await using` lets an error through, so an ending is final only at exit.
 */
export class Lifecycle {
  pages: Pages = {};
  #own: Ending | undefined;
  #verdict: Ending | undefined;
  readonly #exitListeners: Array<() => void> = [];

  /** As far as is known. It is the same object until it changes. */
  get ending(): Ending {
    return this.#verdict ?? this.#own ?? SUCCEEDED;
  }

  /** For what the process knows of its own end. The first such news stands. */
  end(ending: Ending): void {
    this.#own ??= ending;
  }

  /** For the cluster's verdict, which stands whatever the process does. */
  overrule(ending: Ending): void {
    this.#verdict ??= ending;
  }

  /** The listener must be synchronous. Like finalizers, the last runs first. */
  atExit(listener: () => void): void {
    this.#exitListeners.unshift(listener);
  }

  /** The process is about to end. */
  exit(): void {
    for (const listener of this.#exitListeners.splice(0)) listener();
  }
}

export class CurrentLifecycle extends Context.Tag("hibana/Lifecycle")<CurrentLifecycle, Lifecycle>() {}

/** That of the context which is starting. Layers that are built outside any get one that follows no process. */
export const lifecycle: Effect.Effect<Lifecycle> = Effect.map(
  Effect.serviceOption(CurrentLifecycle),
  Option.getOrElse(() => new Lifecycle()),
);
