import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { temporaryFolder } from "../../packages/cluster/test/support.ts";

const files = {
  "package.json": '{ "type": "module" }',
  "label.ts": 'import { answer } from "oracle";\nexport const label = (n: number) => "#" + n + " of " + answer();',
  "node_modules/oracle/package.json": '{ "type": "module", "main": "index.js", "dependencies": { "sage": "1" } }',
  "node_modules/oracle/index.js":
    'import sage from "sage";\nexport const answer = () => sage.read();\nexport class Omen {}',
  "node_modules/sage/package.json": "{}",
  "node_modules/sage/index.js": 'exports.read = () => require("fs").readFileSync(__dirname + "/answer.txt", "utf8");',
  "node_modules/sage/answer.txt": "42",
};

/** A user's project: a script, a module of its own with `label`, and installed packages that this uses. */
export function writeProject(source) {
  const folder = temporaryFolder();
  const script = `import { createContext } from "hibana";\nimport { label } from "./label.ts";\n${source}`;
  for (const [name, text] of Object.entries({ ...files, "job.ts": script })) {
    mkdirSync(dirname(join(folder.path, name)), { recursive: true });
    writeFileSync(join(folder.path, name), text);
  }
  symlinkSync(join(import.meta.dir, "../.."), join(folder.path, "node_modules/hibana"));
  return { ...folder, script: join(folder.path, "job.ts") };
}
