import { expect, test } from "bun:test";
import { GIB } from "../../cluster/test/world.ts";
import { Puppet, World } from "./world.ts";

test("the status lists an offer until it is answered, and then the agent that was declined", () => {
  const world = new World();
  world.addWorker("w", 4, 8);
  world.settle();
  const puppet = new Puppet(world, "a", { name: "nightly", role: "etl" });
  const rows = () => world.master.status().tables.map(({ rows }) => rows);
  const [offer] = puppet.call().offers;
  expect(rows()).toEqual([[["nightly", "etl", 1, 100, "yes", ""]], [[offer.id, "w", "nightly", 4, 8192, 0]]]);
  puppet.accept(offer, { cores: 1, memoryBytes: 4 * GIB }, 10_000);
  expect(rows()).toEqual([[["nightly", "etl", 1, 50, "yes", "w"]], []]);
});
