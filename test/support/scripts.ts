import { RUNTIMES } from "./runtimes.ts";

export { RUNTIMES };

/** Runs a script to its end. */
export async function runScript(runtime, args, { cwd, env } = {}) {
  const child = Bun.spawn([...RUNTIMES[runtime], ...args], {
    cwd,
    env: { ...process.env, NO_COLOR: "1", ...env },
    stderr: "pipe",
  });
  const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  return { code, stdout, stderr };
}
