// Runs jobs until its input closes, and checks each against plain arrays. It prints a line for each right answer, and
// exits at the first wrong one or failure.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createContext, StorageLevel } from "hibana";

const [folder, seed] = [process.argv[2], Number(process.argv[3])];
const SIZE = 3000;
const numbers = Array.from({ length: SIZE }, (_, n) => n);
const ascending = (values) => values.toSorted((a, b) => a - b);
const byKey = (pairs) => pairs.toSorted(([a], [b]) => a - b);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const sums = (keys) => Object.values(Object.groupBy(numbers, (n) => n % keys)).map((group, key) => [key, sum(group)]);

/** Tasks wait rather than work, so that faults find them running at little cost. */
async function* slowly(records) {
  await sleep(60);
  yield* records;
}

await using sc = await createContext();
const source = () => sc.range(0, SIZE, 1, 3).mapPartitions(slowly);
const summed = (rdd, keys) => rdd.map((n) => [n % keys, n]).reduceByKey((a, b) => a + b, 3);
// These outlive the executors that computed them.
const cached = source().cache();
const replicated = source().persist(StorageLevel.MEMORY_ONLY_2);
const shuffled = summed(source(), 50);

const jobs = {
  async shuffle(keys) {
    assert.deepEqual(byKey(await summed(cached, keys).mapPartitions(slowly).collect()), sums(keys));
  },
  async join(keys) {
    const joined = shuffled.join(summed(replicated, keys), 2).mapPartitions(slowly);
    const others = sums(keys);
    const expected = sums(50).flatMap(([key, total]) => (key < keys ? [[key, [total, others[key][1]]]] : []));
    assert.deepEqual(byKey(await joined.collect()), expected);
  },
  async sort(keys) {
    const scattered = source().map((n) => (n * 7919 + keys) % SIZE);
    assert.deepEqual(await scattered.sortBy((n) => n).collect(), numbers);
  },
  async repartitionTwice() {
    const dealt = cached.repartition(3).mapPartitions(slowly).repartition(2).mapPartitions(slowly);
    assert.deepEqual(ascending(await dealt.collect()), numbers);
  },
  async sharedVariables(keys) {
    const factor = sc.broadcast({ keys });
    const total = sc.accumulator(0);
    await source().foreach((n) => total.add(n * factor.value.keys));
    assert.equal(total.value, keys * sum(numbers));
  },
  async save(keys) {
    await summed(source(), keys).mapPartitions(slowly).saveAsJsonLines(folder, { mode: "overwrite" });
    assert.deepEqual(byKey(await sc.jsonLines(folder).collect()), sums(keys));
  },
};

let isOpen = true;
process.stdin.on("end", () => (isOpen = false)).resume();
const names = Object.keys(jobs);
for (let turn = seed; isOpen; turn++) {
  const name = names[turn % names.length];
  await jobs[name](1 + ((turn * 37) % 97));
  console.log(`right: ${name}`);
}
