import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readlinkSync } from "node:fs";

/** Zombies are left out: they hold nothing, and in a container nobody may ever collect them. */
function processTable() {
  return execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((row) => row.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith("Z"))
    .map(([pid, parent, , ...args]) => ({ pid: Number(pid), parent: Number(parent), command: args.join(" ") }));
}

/** Those of `pids` that still run. */
export function running(pids) {
  const table = processTable();
  return pids.filter((pid) => table.some((row) => row.pid === pid));
}

/** For a process that something else may end first: asking whether it runs would leave a gap. */
export function signalIfAlive(pid, name) {
  try {
    if (pid) process.kill(pid, name);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

export function descendants(pid, table = processTable()) {
  return table.filter((row) => row.parent === pid).flatMap((row) => [row, ...descendants(row.pid, table)]);
}

/** None where there is no `/proc` to say. */
export function openFiles({ child: { pid } }) {
  const dir = `/proc/${pid}/fd`;
  return (existsSync(dir) ? readdirSync(dir) : []).flatMap((fd) => {
    try {
      return readlinkSync(`${dir}/${fd}`);
    } catch {
      return []; // It has just been closed.
    }
  });
}
