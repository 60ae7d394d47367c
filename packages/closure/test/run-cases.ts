import { cases } from "./cases.ts";
import { startThread } from "./support/remote.ts";
import { reportCases } from "./support/report.ts";

const thread = startThread();
await reportCases(cases, thread);
await thread.stop();
