import { cases } from "./cases.ts";
import { startThread } from "./support/remote.ts";

const thread = startThread();
for (const [name, run] of Object.entries(cases)) {
  await run(thread).then(
    () => console.log(`ok ${name}`),
    (error) => console.log(`FAILED ${name}\n${error.stack}`),
  );
}
await thread.stop();
