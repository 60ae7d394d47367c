// Ranks the pages of a link graph: bun examples/pagerank.ts [EDGES_FILE] [ROUNDS]
import { createContext } from "hibana";
import { readEdges } from "./edges.ts";

const DAMPING = 0.85;
const rounds = Number(process.argv[3] ?? 20);

await using sc = await createContext();

// Every page with the pages that it links to. `ranks` shares its partitioning, so their join needs no shuffle.
const links = readEdges(sc, process.argv[2])
  .flatMap(([from, to]): [string, string[]][] => [
    [from, [to]],
    [to, []],
  ])
  .groupByKey()
  .mapValues((targets) => [...new Set(targets.flat())])
  .cache();

let ranks = links.mapValues(() => 1);
for (let round = 0; round < rounds; round++) {
  const received = links
    .join(ranks)
    .flatMap(([, [targets, rank]]) => targets.map((target) => [target, rank / targets.length]))
    .reduceByKey((a, b) => a + b);
  ranks = links.leftOuterJoin(received).mapValues(([, sum = 0]) => 1 - DAMPING + DAMPING * sum);
}

for (const [page, rank] of await ranks.top(5, ([page, rank]) => [rank, page])) console.log(page, rank.toFixed(4));
