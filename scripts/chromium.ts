import { execFileSync } from "node:child_process";
import { type Browser, chromium } from "playwright-core";

// Finds a Chromium for the browser tests. Run as a script, it installs Debian's if there is none.

function findChromium(): string | undefined {
  const found = ["chromium", "chromium-browser", "google-chrome"].map((name) => Bun.which(name)).find(Boolean);
  return process.env.CHROMIUM || found || undefined;
}

export function launchChromium(): Promise<Browser> {
  const executablePath = findChromium();
  if (!executablePath)
    throw new Error("No Chromium was found. Run `npm run test:browser`, or set CHROMIUM to its path.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

if (import.meta.main && !findChromium()) {
  if (!Bun.which("apt-get")) throw new Error("Install Chromium or Chrome, and set CHROMIUM to its path.");
  const asRoot = process.getuid?.() === 0 ? [] : ["sudo"];
  for (const words of [["update"], ["install", "-y", "--no-install-recommends", "chromium"]]) {
    const [command, ...args] = [...asRoot, "apt-get", ...words];
    execFileSync(command, args, { stdio: "inherit" });
  }
}
