import { readdirSync, readFileSync } from "node:fs";

/** Empty for a process that has ended meanwhile. */
function readProc(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** Slim Linux images have no `ps`, and macOS has no /proc. */
const system =
  process.platform === "linux"
    ? {
        rows: () =>
          readdirSync("/proc")
            .filter((name) => /^\d+$/.test(name))
            .map((pid) => [
              pid,
              ...readProc(pid, "stat")
                .replace(/^.*\) /s, "")
                .split(" "),
            ]),
        commandLine: (pid) => readProc(pid, "cmdline"),
      }
    : {
        rows: () =>
          ps("-A", "-o", "pid=,stat=,ppid=")
            .split("\n")
            .map((row) => row.trim().split(/\s+/)),
        commandLine: (pid) => ps("-ww", "-o", "args=", "-p", String(pid)),
      };

function ps(...args) {
  return Bun.spawnSync(["ps", ...args]).stdout.toString();
}

function processTable() {
  const live = system.rows().filter(([, state]) => state && !state.startsWith("Z"));
  return live.map(([pid, , parent]) => ({ pid: +pid, parent: +parent }));
}

export const { commandLine } = system;

export const areGone = (...pids) => !processTable().some(({ pid }) => pids.includes(pid));

export function children(parents, table = processTable()) {
  return table.filter(({ parent }) => parents.includes(parent)).map(({ pid }) => pid);
}

export function descendants(ancestor, table = processTable()) {
  return children([ancestor], table).flatMap((pid) => [pid, ...descendants(pid, table)]);
}
