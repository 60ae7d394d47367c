// Runs before the rest of Hibana, which would fail less clearly. It imports nothing, and its syntax is old.

// By their keys in `process.versions`. All of them claim a version of Node.js too.
const OLDEST = [
  ["bun", "Bun", "1.4.0"],
  ["deno", "Deno", "2.9.1"],
  ["node", "Node.js", "24.3.0"],
];

const isCompiled = String(process.argv[1]).startsWith("/$bunfs/");
if (isCompiled || !String(import.meta.url).endsWith("/exports/supported.js")) {
  throw new Error(
    "Hibana cannot be part of a bundle or a compiled executable, since its threads load its files by path. " +
      "Leave packages out, with `bun build --target=bun --packages=external` or " +
      "`esbuild --bundle --platform=node --packages=external`, and no `--compile`. Install them beside the bundle.",
  );
}

const [key, name, oldest] = OLDEST.find(([key]) => key in process.versions);
const rank = (version) => version.split(".", 3).reduce((sum, part) => sum * 1000 + Number.parseInt(part, 10), 0);
if (rank(process.versions[key]) < rank(oldest)) {
  throw new Error(
    `Hibana needs ${name} ${oldest} or later, and this is ${process.versions[key]}. ` +
      "Upgrade it, or run `npm install bun` and then `npx hibana run FILE`.",
  );
}
