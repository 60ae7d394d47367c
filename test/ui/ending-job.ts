// Ends in the way that its first argument names. Where something from outside must end it, it first writes its process
// and application ids to the file that its second argument names.
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createContext } from "hibana";

const [way, note] = process.argv.slice(2);

// It has its own handler before there is a context, and lets its job finish.
if (way === "drains") process.once("SIGINT", () => writeFileSync(`${note}.go`, ""));

function announce(applicationId) {
  writeFileSync(`${note}.tmp`, JSON.stringify({ pid: process.pid, applicationId }));
  renameSync(`${note}.tmp`, note);
}

async function work() {
  await using sc = await createContext({ conf: way === "busy" ? { "driver.timeout": "1s" } : {} });
  const one = sc.range(0, 1, 1, 1);
  const isGo = () => existsSync(`${note}.go`);
  const held = one.mapAsync(async () => {
    while (!isGo()) await sleep(20);
  });
  const announceAtTask = () => sc.addListener(({ _tag }) => _tag === "TaskStarted" && announce(sc.applicationId));
  const bad = one.map(() => {
    throw new RangeError("bad row", { cause: new Error("bad cell") });
  });

  if (way === "succeeds") await one.count();
  if (way === "catches") await bad.count().catch(() => {});
  if (way === "exits 0") process.exit(0);
  if (way === "exits 3") process.exit(3);
  if (way === "exits 0 natively") (globalThis.Deno ?? process).exit(0);
  if (way === "sets a code natively") (globalThis.Deno ?? process).exitCode = 4;
  if (way === "sets a code") process.exitCode = 4;
  if (way === "missing input" || way === "reports") await sc.textFile("/no/such/input").count();
  if (way === "existing output") await one.saveAsTextFile(import.meta.dirname);
  if (way === "task fails") await bad.count();
  if (way === "throws") throw new TypeError("my own mistake at postgres://me:p/ss@word@db");
  if (way === "rejects") await sleep(0).then(() => void Promise.reject(new TypeError("nobody awaits me")));
  if (way === "rejects") await sleep(50);
  if (way === "captures") {
    const weak = new WeakMap();
    await one.map(() => weak.has(Math)).count();
  }
  if (way === "in a job" || way === "drains" || way === "exits in a job") {
    announceAtTask();
    if (way === "exits in a job")
      sc.addListener(({ _tag }) => _tag === "TaskStarted" && setTimeout(process.exit, 0, 0));
    // What a program prints of an error must not show on SIGTERM either.
    await held.count().catch((error) => {
      if (error.message.includes("stopped")) console.error(error);
      throw error;
    });
  }
  if (way === "gets stuck") {
    announce(sc.applicationId);
    while (!isGo()) await sleep(20);
    writeFileSync(`${note}.stuck`, "");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  }
  if (way === "idle" || way === "busy") {
    while (!existsSync(`${note}.recorded`)) await sleep(20);
    announce(sc.applicationId);
    while (!isGo()) way === "idle" ? await sleep(20) : Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }
}

if (way !== "reports") await work();
else {
  await work().catch((error) => {
    console.error(`It went wrong: ${error.message}`);
    process.exit(2);
  });
}
