import { type Endpoint, endpoint } from "./host.ts";

export interface Printed {
  readonly executorId: string;
  /** Text for standard output (1) and standard error (2), in order. */
  readonly pieces: ReadonlyArray<readonly [descriptor: 1 | 2, text: string]>;
  /** Whether the thread is in another process, so that the driver has to print it. */
  readonly isRemote: boolean;
}

/** Served by the driver: what tasks have printed. */
export const TasksPrinted: Endpoint<Printed> = endpoint("tasks.printed");
