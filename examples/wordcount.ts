// Counts the words of the text files that you name: bun examples/wordcount.ts "books/*.txt"
import { fileURLToPath } from "node:url";
import { createContext } from "hibana";

const projectText = ["../LICENSE", "../README.md", "../docs/*.md"].map((path) =>
  fileURLToPath(new URL(path, import.meta.url)),
);
const paths = process.argv.length > 2 ? process.argv.slice(2) : projectText;

await using sc = await createContext();
const started = performance.now();

const counts = sc
  .textFile(paths)
  .flatMap((line) => line.toLowerCase().match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:['’]\p{L}+)*/gu) ?? [])
  .map((word) => [word, 1])
  .reduceByKey((a, b) => a + b);

for (const [word, count] of await counts.top(15, ([, n]) => n)) console.log(String(count).padStart(10), word);
const [total, distinct] = await Promise.all([counts.values().sum(), counts.count()]);
console.log(`${total} words, ${distinct} distinct, in ${Math.round(performance.now() - started)} ms`);
