import type { ClusterAddress, DriverContact, DriverLaunch, Tls } from "@hibana/cluster";

// What a pod is told. Nothing secret stands in its spec: the order is a file of a Secret.

export const VARIABLES = {
  podName: "HIBANA_POD_NAME",
  podIp: "HIBANA_POD_IP",
  nodeName: "HIBANA_NODE_NAME",
  secretFolder: "HIBANA_SECRET_FOLDER",
} as const;

export const ORDER_FILE = "order.json";
export const CODE_FILE = "code";

export interface ExecutorOrder {
  readonly _tag: "Executor";
  readonly contact: DriverContact;
  readonly cores: number;
  readonly memoryBytes: number;
  readonly tls: Tls | undefined;
}

export interface DriverOrder {
  readonly _tag: "Driver";
  readonly driverId: string;
  readonly launch: DriverLaunch;
  readonly supervise: boolean;
  /** Settings that name a file. The Secret holds each under the setting's name. */
  readonly fileKeys: readonly string[];
  /** Where the code is, when it is too large for the Secret. */
  readonly nats: ClusterAddress | undefined;
}

export type PodOrder = (ExecutorOrder | DriverOrder) & { readonly version: string };
