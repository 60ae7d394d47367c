// What a leading master says of its cluster.

export interface Worker {
  readonly id: string;
  readonly host: string;
  readonly state: string;
  readonly cores: number;
  readonly coresUsed: number;
  readonly memoryBytes: number;
  readonly memoryUsedBytes: number;
}

export interface DeadWorker extends Omit<Worker, "coresUsed" | "memoryUsedBytes"> {
  readonly endTime: number;
  readonly detail: string;
}

export interface Job {
  readonly id: string;
  readonly kind: string;
  readonly name: string;
  readonly state: string;
  readonly detail: string;
  readonly cores: number;
  readonly memoryBytes?: number | undefined;
  readonly workers?: readonly string[] | undefined;
  readonly queue?: string | undefined;
  readonly startTime?: number | undefined;
  readonly endTime?: number | undefined;
  readonly about?: About | undefined;
}

export interface About {
  readonly applicationId: string;
  readonly host: string;
  readonly uiUrl?: string | undefined;
  readonly history?: { readonly dir: string } | undefined;
}

/** What only one kind of manager has, such as queues or offers. */
export interface Table {
  readonly title: string;
  readonly columns: readonly string[];
  readonly rows: ReadonlyArray<ReadonlyArray<string | number>>;
}

export interface ClusterView {
  readonly masterId: string;
  readonly state: string;
  readonly nodes: readonly Worker[];
  readonly deadNodes?: readonly DeadWorker[] | undefined;
  readonly jobs: readonly Job[];
  readonly tables?: readonly Table[] | undefined;
}

export function total(nodes: readonly Worker[], field: Exclude<keyof Worker, "id" | "host" | "state">): number {
  return nodes.reduce((sum, node) => sum + node[field], 0);
}
