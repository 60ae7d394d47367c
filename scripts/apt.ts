import { execFileSync } from "node:child_process";

/** Installs Debian packages, through sudo unless this is root. `advice` is for machines that have no apt. */
export function installPackages(packages: readonly string[], advice: string): void {
  if (!Bun.which("apt-get")) throw new Error(advice);
  const asRoot = process.getuid?.() === 0 ? [] : ["sudo"];
  for (const words of [["update"], ["install", "-y", "--no-install-recommends", ...packages]]) {
    const [command, ...args] = [...asRoot, "apt-get", ...words];
    execFileSync(command, args, { stdio: "inherit" });
  }
}
