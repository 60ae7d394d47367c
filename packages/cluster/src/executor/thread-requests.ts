import { type Endpoint, endpoint } from "@hibana/task";

/** Served by an executor's main thread: where to find a module that the driver has at this URL. */
export const LocateModule: Endpoint<string, string> = endpoint("code.locate");
