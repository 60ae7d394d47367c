// Runs every case as a script would, on any runtime and master: bun test/conformance/run.ts [MASTER] [CONF_JSON]
import { createContext } from "hibana";
import { cases, checkCase, loadPrograms } from "./suite.ts";

const [master = "local[2]", conf = "{}"] = process.argv.slice(2);
const programs = await loadPrograms();
await using sc = await createContext({ master, conf: JSON.parse(conf) });
let passed = 0;
for (const [index, each] of cases.entries()) {
  await checkCase(sc, programs[index], each).then(
    () => passed++,
    (error) => console.error(`${each.name}: ${error.message}`),
  );
}
console.log(`${passed} of ${cases.length} cases agree with Spark`);
process.exitCode = passed === cases.length ? 0 : 1;
