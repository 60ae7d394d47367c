import dayjs from "dayjs";
import { createContext } from "hibana";
import { expect, test, vi } from "vitest";
import { feeOf } from "./rates";

const { FEE } = vi.hoisted(() => ({ FEE: 7 }));
vi.mock("./rates", () => ({ feeOf: () => FEE }));
vi.mock(import("dayjs"), () => ({ default: (() => "today") as never }));

test("tasks use the mocks of a file and of a package", async () => {
  await using sc = await createContext({ master: "local[1]", conf: { "eventLog.enabled": false } });
  const seen = sc.parallelize([1]).map((n) => [feeOf(n), dayjs()]);
  expect(await seen.first()).toEqual([7, "today"]);
});
