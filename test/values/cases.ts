import { constantCases } from "./constant-cases.ts";
import { libraryCases } from "./library-cases.ts";
import { plainCases } from "./plain-cases.ts";

export const cases = { ...libraryCases, ...constantCases, ...plainCases };
