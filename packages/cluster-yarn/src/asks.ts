import type { HostCounts } from "./protocol.ts";

/** How far from its preferred host a request may be met. */
export type Reach = "host" | "rack" | "any";

export interface Location {
  readonly host: string;
  readonly rack?: string | undefined;
}

export type RackOf = (host: string) => string | undefined;

/** Requests for containers that have not been met. The resource manager and the application master each keep a copy. */
export class Asks {
  readonly hosts: Map<string, number>;
  anywhere: number;
  count: number;

  constructor(hosts: HostCounts = [], anywhere = 0) {
    this.hosts = new Map(hosts);
    this.anywhere = anywhere;
    this.count = this.hosts.values().reduce((sum, count) => sum + count, anywhere);
  }

  /** Strikes off the request that a container at this location meets best. Gives whether there was one. */
  take({ host, rack }: Location, reach: Reach, rackOf: RackOf): boolean {
    let met = this.hosts.has(host) ? host : undefined;
    if (reach !== "host" && rack !== undefined) met ??= this.hosts.keys().find((asked) => rackOf(asked) === rack);
    if (reach === "any" && this.anywhere === 0) met ??= this.hosts.keys().next().value;
    if (met === undefined && this.anywhere === 0) return false;
    if (met === undefined) this.anywhere--;
    else if (this.hosts.get(met) === 1) this.hosts.delete(met);
    else this.hosts.set(met, (this.hosts.get(met) as number) - 1);
    this.count--;
    return true;
  }
}
