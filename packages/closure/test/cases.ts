// Runs on Bun through closures.test.ts, and on Deno through run-cases.ts.
import { classCases } from "./cases/classes.ts";
import { codeCases } from "./cases/code.ts";
import { dataCases } from "./cases/data.ts";
import { refusalCases } from "./cases/refusals.ts";

export const cases = { ...dataCases, ...codeCases, ...classCases, ...refusalCases };
