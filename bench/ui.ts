// What monitoring costs.
//   bun bench/ui.ts recording ROUNDS DATA_DIR WORKLOAD...   workloads with the history on and off in turn
//   bun bench/ui.ts stage                                   how long a stage of 100,000 tasks takes to open in Chromium
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createContext } from "hibana";

const [mode, rounds, dir, ...workloads] = process.argv.slice(2);
const history = mkdtempSync(join(tmpdir(), "hibana-bench-"));
const pathOf = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** As the benchmark times it: the best of three runs in one process, or for `startup` the whole process. */
function timeMs(workload: string, isRecorded: boolean): number {
  const env = {
    ...process.env,
    PEER_CONF: JSON.stringify({ "eventLog.enabled": isRecorded, "eventLog.dir": history }),
  };
  const isWhole = workload === "startup";
  const words = [pathOf("hibana-peer.ts"), dir, isWhole ? "1" : "3", workload];
  const started = performance.now();
  const { seconds } = JSON.parse(execFileSync(process.execPath, words, { env, encoding: "utf8" }));
  return isWhole ? performance.now() - started : 1000 * Math.min(...seconds);
}

function recording(): void {
  for (const workload of workloads) {
    const [off, on]: number[][] = [[], []];
    for (let round = 0; round < Number(rounds); round++) {
      for (const isOn of round % 2 ? [true, false] : [false, true]) (isOn ? on : off).push(timeMs(workload, isOn));
    }
    const cost = (100 * (median(on.map((ms, round) => ms / off[round])) - 1)).toFixed(1);
    const [offMs, onMs] = [off, on].map((times) => Math.round(median(times)));
    console.log(`${workload}: ${offMs} ms off, ${onMs} ms on; the median pair costs ${cost}%`);
  }
}

async function stage(): Promise<void> {
  const { launchChromium } = await import("../scripts/chromium.ts");
  await using browser = await launchChromium();
  const page = await browser.newPage();
  await using sc = await createContext({ conf: { "ui.enabled": true, "ui.port": 0, "eventLog.dir": history } });
  await sc.range(0, 100_000, 1, 100_000).count();

  async function open(name: string, origin: string | undefined): Promise<void> {
    await page.goto(`${origin}`);
    const times: number[] = [];
    for (let round = 0; round < 3; round++) {
      const started = performance.now();
      await page.goto(`${origin}/apps/${sc.applicationId}/stages/0`);
      await page.getByText("1–50 of 100,000").waitFor();
      await page.locator("#timeline canvas").waitFor();
      times.push(Math.round(performance.now() - started));
    }
    console.log(`${name}: ${times.join(", ")} ms`);
  }
  await open("live", sc.uiUrl);
  await sc.stop();
  const cli = pathOf("../packages/hibana/src/cli/main.ts");
  const server = spawn(process.execPath, [cli, "history", "--dir", history, "--port", "0"]);
  await open("history", String(await once(server.stdout, "data")).trim()).finally(() => server.kill());
}

try {
  await (mode === "stage" ? stage() : recording());
} finally {
  rmSync(history, { recursive: true });
}
