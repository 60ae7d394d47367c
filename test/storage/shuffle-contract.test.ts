import { describe, test } from "bun:test";
import { consolidatedShuffleLayer, hashShuffleLayer, sortShuffleLayer } from "@hibana/shuffle";
import { shuffleContract } from "@hibana/testkit";

const variants = {
  sort: shuffleContract(sortShuffleLayer),
  hash: shuffleContract(hashShuffleLayer),
  consolidated: shuffleContract(consolidatedShuffleLayer),
  "sort, compressed": shuffleContract(sortShuffleLayer, { conf: { "shuffle.compress": true }, seed: 2, numRuns: 8 }),
  "consolidated, for a shuffle service": shuffleContract(consolidatedShuffleLayer, {
    conf: { "shuffle.service.enabled": true },
    seed: 3,
    numRuns: 8,
  }),
};

for (const [name, contract] of Object.entries(variants)) {
  describe(name, () => {
    for (const [rule, check] of Object.entries(contract)) test(rule, check);
  });
}
