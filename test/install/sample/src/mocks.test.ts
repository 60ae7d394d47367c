import os from "node:os";
import { runInNewContext } from "node:vm";
import dayjs from "dayjs";
import { createContext } from "hibana";
import { expect, onTestFinished, test, vi } from "vitest";
import { feeOf } from "./rates";

const { FEE } = vi.hoisted(() => ({ FEE: 7 }));
vi.mock("./rates", () => ({ feeOf: () => FEE }));
vi.mock(import("dayjs"), () => ({ default: (() => "today") as never }));

test("tasks use the mocks of a file and of a package", async () => {
  await using sc = await createContext({ master: "local[1]", conf: { "eventLog.enabled": false } });
  const seen = sc.parallelize([1]).map((n) => [feeOf(n), dayjs()]);
  expect(await seen.first()).toEqual([7, "today"]);
});

test("a spy or a stubbed global, which a task would go round, is refused", async () => {
  await using sc = await createContext({ master: "local[1]", conf: { "eventLog.enabled": false } });
  const refuses = (name: string, callback: () => unknown) =>
    expect(sc.range(0, 1).map(callback).first()).rejects.toThrow(`\`${name}\`, which is a test's mock or spy`);
  const mock = vi.fn(() => 1);
  await refuses("mock", () => mock());
  vi.spyOn(os, "hostname").mockReturnValue("here");
  await refuses("os.hostname", () => os.hostname());
  onTestFinished(() => void vi.unstubAllGlobals());
  vi.stubGlobal("fetch", async () => new Response("stub"));
  await refuses("fetch", () => fetch("data:,real"));
});

test("a Uint8Array other than the runtime's, such as jsdom's, is refused", async () => {
  onTestFinished(() => void vi.unstubAllGlobals());
  vi.stubGlobal("Uint8Array", runInNewContext("Uint8Array"));
  await expect(createContext()).rejects.toThrow("@vitest-environment node");
});
