import { expect, test } from "bun:test";
import { DENO, project } from "./support/run.ts";

test('on Deno, a capture that "type": "commonjs" hides is refused with that reason', async () => {
  using app = project({
    "package.json": JSON.stringify({ type: "commonjs", dependencies: { "@hibana/closure": "*" } }),
    "job.ts": `
      import "@hibana/closure/autoload";
      import { ship } from "@hibana/closure";
      const captured = 1;
      ship(() => captured);`,
  });
  expect((await app.run([DENO, "run", "-A", "job.ts"])).stderr).toMatch(/captures `captured`.*npm pkg set type=module/);
});
