// Random programs of joins and shuffles, as source text. Their numbers are whole, so no sum depends on its order.

const KEYS = [
  (keys) => `n % ${keys}`,
  (keys) => `(n % 20 ? 3 : n % ${keys})`,
  (keys) => `(n % 10 > 4 ? 1 : n % 10 > 0 ? 2 : n % ${keys})`,
  () => "n",
  () => "(n % 50 ? n : 0)",
];

/** Each keeps pairs of numbers. */
const PURE_STEPS = [
  ".map(([k, v]) => [v % 13, k + v])",
  ".map(([k, v]) => [k, v * 3 + 1])",
  ".mapValues((v) => v % 1000)",
  ".filter(([k, v]) => (k + v) % 3 > 0)",
  ".flatMap(([k, v]) => (v % 4 ? [[k, v]] : [[k + 1, v], [k, 1]]))",
];

/** These can see partitions, order or how often they run. */
const WATCHING_STEPS = [
  ".map(([k, v]) => [k, v + TaskContext.get().partitionId])",
  ".map(([k, v]) => (seen.add(1), [k, v]))",
  ".mapPartitionsWithIndex((index, rows) => rows.map(([k, v], at) => [k, v + index + (at % 5)]))",
  ".zipWithUniqueId().map(([[k, v], id]) => [k, v + (id % 7)])",
  ".sample(false, 0.8, 7)",
];

const PACKED = "packed().map((line) => Number(line))";

/** Its tasks are long enough to stop combining. A few keys come several times, in both of them. */
const LONG = "sc.range(0, 40000, 1, 2).map((n) => [n % 50 ? n : n % 300, n])";

const JOINS = ["join", "join", "join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin", "subtractByKey"];

const BY_KEY = [
  (n) => `.reduceByKey((a, b) => a + b${n})`,
  (n) => `.reduceByKey((a, b) => Math.max(b, a)${n})`,
  (n) => `.reduceByKey((a, b) => a${n})`,
  (n) => `.reduceByKey((a, b) => (seen.add(1), a + b)${n})`,
  (n) => `.foldByKey(0, (a, b) => a + b${n})`,
  // These three show how many tasks met a key.
  (n) => `.foldByKey(1, (a, b) => a + b${n})`,
  (n) => `.aggregateByKey(0, (most, v) => Math.max(most, v), (a, b) => a + b${n})`,
  (n) => `.combineByKey((v) => v + 1, (a, v) => a + v, (a, b) => a + b${n})`,
  (n) => `.mapValues((v) => String(v % 10)).foldByKey(0, (a, b) => a + b${n}).mapValues((text) => text.length)`,
  (n) =>
    `.mapValues((v) => String(v % 10)).reduceByKey((a, b) => a + b${n}).mapValues((text) => Number(text.slice(-6)))`,
  (n) =>
    `.mapValues((v) => ({ v, n: 1 })).reduceByKey((a, b) => ({ v: a.v + b.v, n: b.n + a.n })${n}).mapValues((t) => t.v + t.n)`,
  (n) =>
    `.mapValues((v) => ({ v, n: v })).reduceByKey((a, b) => ({ v: a.v + b.v, n: b.n })${n}).mapValues((t) => t.v + t.n)`,
  (n) =>
    `.aggregateByKey([0, 0], ([s, c], v) => [s + v, c + 1], (a, b) => [a[0] + b[0], a[1] + b[1]]${n}).mapValues(([s, c]) => s + c)`,
  (n) => `.groupByKey(${n.slice(2)}).mapValues((all) => all[0] + all.length)`,
  (n) => `.distinct(${n.slice(2)})`,
  (n) => `.sortByKey(true${n})`,
  (n) => `.partitionBy(${n.slice(2) || 3})`,
  () => ".partitionBy({ numPartitions: 3, getPartition: (k) => Math.abs(k) % 3 })",
  (n) => `.repartition(${n.slice(2) || 2})`,
];

const ACTIONS = [
  ".collect()",
  ".collect()",
  ".count()",
  ".values().sum()",
  ".values().reduce((a, b) => a + b)",
  ".values().reduce((a, b) => b)",
  ".values().map((v) => String(v % 10)).reduce((a, b) => a + b)",
  ".values().map((v) => String(v % 10)).fold(0, (a, b) => a + b)",
  ".values().fold(1, (a, b) => a + b)",
  ".aggregate([0, 0], ([n, most], [k, v]) => [n + 1, Math.max(most, k + v)], (a, b) => [a[0] + b[0], Math.max(a[1], b[1])])",
  ".aggregate(0, (n, [k]) => n + k, (a, b) => a * 2 + b)",
  ".aggregate(0, (n, [k]) => n + ((n + k) % 5), (a, b) => a + b)",
  ".top(5, ([k]) => k % 3)",
  ".top(0)",
  ".take(30)",
  ".lookup(3)",
  ".countByKey()",
  ".collectAsMap()",
  ".glom().collect()",
  ".getNumPartitions()",
  ".zipWithIndex().collect()",
  ".saveAsTextFile(folder()).then(partsOf)",
  ".saveAsJsonLines(folder()).then(partsOf)",
];

/** One that `isWide` has partitions enough for many small blocks. */
export function programOf({ below, pick, chance }, isWide) {
  const count = () => (isWide ? 190 : 2 + below(4));
  const partitions = () => (isWide || chance(0.3) ? `, ${count()}` : "");
  const steps = () => Array.from({ length: below(3) }, () => pick(chance(0.92) ? PURE_STEPS : WATCHING_STEPS)).join("");
  const maybeKept = (source) => (chance(0.04) ? `kept(${source})` : source);
  const large = () => {
    const range = `sc.range(0, ${2000 + below(3000)}, 1, ${count()})`;
    const generated = `sc.range(0, 4, 1, 4).flatMap((part) => Array.from({ length: 700 }, (_, n) => part * 700 + n))`;
    const numbers = isWide ? range : pick([range, range, range, generated, PACKED]);
    return `${numbers}.map((n) => [${pick(KEYS)(pick([7, 60, 500]))}, n])`;
  };
  const placed = () => pick(["", "", "", "", ".reduceByKey((a, b) => a + b)", ".partitionBy(3)"]);
  const small = () =>
    `sc.range(0, ${pick([0, 5, 40, 400])}, 1, ${1 + below(3)}).map((n) => [n % 300, n + 1])${placed()}`;
  const distinctKeys = () => `sc.range(0, 3000, 1, ${count()}).map((n) => [n, n + 2])`;

  function joined(depth) {
    const other = maybeKept(chance(0.7) ? small() : distinctKeys()) + (chance(0.2) ? pick(WATCHING_STEPS) : "");
    const sides = [
      pairs(depth - 1),
      chance(0.15) ? `${other}.join(${small()}).mapValues(([a]) => a).filter(() => true).map((p) => p)` : other,
    ];
    const [[left, right], kind] = [chance(0.6) ? sides : sides.reverse(), pick(JOINS)];
    const numbers = kind === "subtractByKey" ? "" : ".map(([k, [a = -1, b = -2]]) => [k, a + b])";
    return `${left}.${kind}(${right}${partitions()})${numbers}`;
  }

  function pairs(depth) {
    if (depth === 0) return maybeKept(large() + steps());
    return maybeKept((chance(0.7) ? joined(depth) : pairs(depth - 1) + pick(BY_KEY)(partitions())) + steps());
  }

  const byKeyAtOnce = () => pick([LONG, `${PACKED}.map((n) => [n % 500, n])`]) + pick(BY_KEY)("") + steps();
  const rdd = !isWide && chance(0.15) ? byKeyAtOnce() : pairs(isWide || chance(0.6) ? 1 : 2 + below(2));
  const action = () => `() => rdd${chance(0.5) ? pick(BY_KEY)(isWide ? ", 2" : "") : ""}${pick(ACTIONS)}`;
  const actions = Array.from({ length: 1 + below(3) }, action);
  return `({ sc, packed, seen, kept, folder, partsOf, TaskContext }) => {\n  const rdd = ${rdd};\n  return [${actions.join(", ")}];\n}`;
}
