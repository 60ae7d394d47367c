import { type ExecutorAllowance, placeExecutors } from "@hibana/cluster";
import { Framework, type FrameworkOptions } from "./framework.ts";
import type { Offer } from "./protocol.ts";

/** Each task is an executor that keeps its cores. They are placed on the offers in turn, up to the cap. */
export class CoarseFramework extends Framework {
  readonly #executorCores: number | undefined;

  constructor(options: FrameworkOptions, executorCores: number | undefined) {
    super(options);
    this.#executorCores = executorCores;
  }

  wanted(): number {
    const { cores, executors, executorCores = 1 } = this.#want();
    return Math.max(0, Math.min(executors, Math.floor(cores / executorCores)));
  }

  protected use(offers: readonly Offer[]): void {
    const memoryBytes = this.options.executorMemoryBytes;
    const prefers = ({ host }: Offer): number => this.demand.preferredHosts.get(host) ?? 0;
    const ranked = offers.toSorted((a, b) => prefers(b) - prefers(a) || b.cores - a.cores);
    for (const [index, executors] of placeExecutors(this.#want(), ranked, true).entries())
      for (const cores of executors) this.launch(ranked[index], { cores, memoryBytes });
  }

  #want(): ExecutorAllowance {
    return {
      cores: this.tasks.values().reduce((left, task) => left - task.cores, this.options.maxCores),
      executors: this.executorLimit - this.tasks.size,
      executorCores: this.#executorCores,
      executorMemoryBytes: this.options.executorMemoryBytes,
    };
  }
}
