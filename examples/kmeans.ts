// Clusters points, one on each line as numbers between commas or spaces: bun examples/kmeans.ts [POINTS_FILE] [K]
import { createContext } from "hibana";

type Point = number[];

const [path, k = "3"] = process.argv.slice(2);
const MAX_ROUNDS = 100;

function distance(a: Point, b: Point): number {
  return a.reduce((sum, x, axis) => sum + (x - b[axis]) ** 2, 0);
}

function nearest(point: Point, centres: Point[]): number {
  const distances = centres.map((centre) => distance(point, centre));
  return distances.indexOf(Math.min(...distances));
}

function parse(line: string): Point {
  const point = line
    .trim()
    .split(/[\s,]+/)
    .map(Number);
  if (!point.every(Number.isFinite)) throw new Error(`Expected numbers, but a line is "${line}"`);
  return point;
}

/** Three rings, around (0, 0), (10, 20) and (20, 40). */
function samplePoint(n: number): Point {
  const angle = (2 * Math.PI * n) / 300;
  return [(n % 3) * 10 + Math.cos(angle), (n % 3) * 20 + Math.sin(angle)];
}

await using sc = await createContext();
const lines = path ? sc.textFile(path).filter((line) => line.trim() !== "") : undefined;
const points = (lines?.map(parse) ?? sc.range(3000).map(samplePoint)).cache();

// Each further centre starts at the point that is farthest from those before it.
let centres = [await points.first()];
while (centres.length < Number(k)) {
  centres.push(await points.max((point) => distance(point, centres[nearest(point, centres)])));
}

for (let round = 0, hasMoved = true; hasMoved && round < MAX_ROUNDS; round++) {
  // The function takes a snapshot of `centres`, so the loop is free to replace it.
  const means = await points
    .map((point) => [nearest(point, centres), { sum: point, count: 1 }])
    .reduceByKey((a, b) => ({ sum: a.sum.map((x, axis) => x + b.sum[axis]), count: a.count + b.count }))
    .mapValues(({ sum, count }) => sum.map((x) => x / count))
    .collectAsMap();
  const next = centres.map((centre, index) => means.get(index) ?? centre);
  hasMoved = next.some((centre, index) => distance(centre, centres[index]) > 1e-12);
  centres = next;
}

for (const centre of centres.sort((a, b) => a[0] - b[0]))
  console.log(centre.map((x) => Number(x.toFixed(3))).join(", "));
