import { createContext } from "hibana";
import { reportCases } from "../../packages/closure/test/support/report.ts";
import { cases } from "./cases.ts";

await using sc = await createContext({ master: process.argv[2] ?? "local[2]" });
await reportCases(cases, sc);
