import { expect, spyOn, test } from "bun:test";
import { Forget } from "@hibana/core";
import { createContext } from "hibana";

test("executors are told to forget a finished stage that captured much, and no other", async () => {
  await using sc = await createContext({ master: "local[1]" });
  const send = spyOn(sc.driver.services.transport, "send");
  const forgotten = () =>
    send.mock.calls.flatMap(([, endpoint, garbage]) => (endpoint === Forget ? garbage.objectKeys : []));
  const modelOf = (length) => {
    const weights = new Float64Array(length).fill(2);
    return sc.range(0, 4, 1, 2).map((i) => weights[i]);
  };
  expect(await modelOf(10).sum()).toBe(8);
  expect(forgotten()).toEqual([]);
  const large = modelOf(1 << 18);
  expect([await large.sum(), await large.sum()]).toEqual([8, 8]);
  expect(forgotten()).toEqual(["plan:1", "plan:2"]);
});
