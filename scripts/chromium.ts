import { type Browser, chromium } from "playwright-core";
import { installPackages } from "./apt.ts";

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
  installPackages(["chromium"], "Install Chromium or Chrome, and set CHROMIUM to its path.");
}
