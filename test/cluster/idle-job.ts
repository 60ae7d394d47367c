import { createContext } from "hibana";

// Prints its executors' process ids, and then waits for SIGUSR2. It never stops its context.
const sc = await createContext();
const waiting = setInterval(() => {}, 1000);
process.once("SIGUSR2", () => clearInterval(waiting));
console.log(
  JSON.stringify(
    await sc
      .range(0, 4, 1, 4)
      .map(() => process.pid)
      .collect(),
  ),
);
