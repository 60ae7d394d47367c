// Labels each node of a graph with the least node that it can reach: bun examples/connected-components.ts [EDGES_FILE]
import { createContext } from "hibana";
import { readEdges } from "./edges.ts";

await using sc = await createContext();

const edges = readEdges(sc, process.argv[2]);
const neighbours = edges
  .union(edges.map(([from, to]) => [to, from]))
  .groupByKey()
  .cache();

let labels = neighbours
  .keys()
  .map((node) => [node, node])
  .cache();
// Only a node whose label has just changed has anything to tell its neighbours.
let changed = labels;
while (!(await changed.isEmpty())) {
  const offers = neighbours
    .join(changed)
    .flatMap(([, [others, label]]) => others.map((other) => [other, label]))
    .reduceByKey((a, b) => [a, b].sort()[0]);
  changed = labels
    .join(offers)
    .flatMapValues(([label, offer]) => (offer < label ? [offer] : []))
    .cache();
  labels = labels
    .leftOuterJoin(changed)
    .mapValues(([label, better]) => better ?? label)
    .cache();
}

const sizes = labels.map(([, label]) => [label, 1]).reduceByKey((a, b) => a + b);
console.log(`${await sizes.count()} components`);
for (const [label, size] of await sizes.takeOrdered(10, ([label, size]) => [-size, label])) {
  console.log(`${label}: ${size} nodes`);
}
