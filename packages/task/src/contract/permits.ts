import { areCounts, type Endpoint, endpoint } from "./host.ts";

export interface CallLimits {
  readonly concurrency: number;
  readonly ratePerSecond: number;
}

export interface PermitRequest extends CallLimits {
  readonly rddId: number;
  readonly taskId: number;
  /** Permits that the task hands back. */
  readonly returned: number;
  /** More that it could use now. */
  readonly wanted: number;
}

/**
 * Served by the driver, which holds `mapAsync`'s limits for all executors. A permit is good for one call, started at
 * once. The reply waits until at least one can be granted, unless none was wanted.
 */
export const TradePermits: Endpoint<PermitRequest, number> = endpoint("permits.trade", (request) =>
  areCounts(request.rddId, request.taskId, request.returned, request.wanted),
);
