// Runs on Node 20 with nothing installed, so it uses built-in modules only.
import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import module from "node:module";
import { constants, homedir } from "node:os";
import { delimiter, join } from "node:path";

const PINNED_NODE = "24.16.0";
const WINDOWS = process.platform === "win32";

/** Everything under this folder can be deleted at any time. */
export const cacheDir = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "pi-web");

/** Calls `main` on a Node that pi supports, running the current script again on one if this is not. */
export async function launch(main) {
  // A relaunched process holds a channel to its launcher, and must not outlive a launcher that was killed.
  const relaunched = process.env.PI_WEB_LAUNCHER === String(process.ppid);
  delete process.env.PI_WEB_LAUNCHER;
  if (relaunched) {
    process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
    process.channel?.unref();
  }

  const named = process.env.PI_WEB_NODE;
  if (!relaunched && named && named !== process.execPath) return relaunch(named);
  if (!isSupported(process.versions.node)) {
    if (named) fail(`PI_WEB_NODE names Node ${process.versions.node}, but pi needs 22.19 or later.`);
    return relaunch(pinnedNode());
  }
  try {
    mkdirSync(cacheDir, { recursive: true, mode: 0o700 });
  } catch (error) {
    fail(`cannot create the cache folder (${error.message}). Set XDG_CACHE_HOME to a writable one.`);
  }
  module.enableCompileCache(join(cacheDir, "compiled"));
  await main();
}

function isSupported(version) {
  const [major, minor] = version.split(".").map(Number);
  return major > 23 || (major === 22 && minor >= 19);
}

function relaunch(node) {
  const child = spawn(node, [...process.execArgv, ...process.argv.slice(1)], {
    stdio: ["inherit", "inherit", "inherit", "ipc"],
    env: { ...process.env, PI_WEB_LAUNCHER: String(process.pid) },
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", (error) => fail(`cannot run ${node}: ${error.message}`));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}

function pinnedNode() {
  const home = join(cacheDir, `node-${PINNED_NODE}`);
  const find = () =>
    ["bin/node", "node.exe", "node_modules/node/bin/node", "node_modules/node/bin/node.exe"]
      .map((path) => join(home, path))
      .find(existsSync);
  const verb = find() ? "using" : "fetching";
  console.error(`pi-web: pi needs Node 22.19 or later and this is ${process.versions.node}; ${verb} ${PINNED_NODE}.`);
  try {
    if (!find()) fetchNode(home);
  } catch (error) {
    // Another launcher may have finished the same download first.
    if (!find()) fail(`cannot fetch Node: ${error.stderr || error.message}\nInstall Node 24, or set PI_WEB_NODE.`);
  }
  return find();
}

/** Installs beside `home` and renames, so that an interrupted download is never taken for a whole one. */
function fetchNode(home) {
  mkdirSync(cacheDir, { recursive: true, mode: 0o700 });
  const scratch = mkdtempSync(`${home}-`);
  const prefix = join(scratch, "node");
  const options = { stdio: ["ignore", "ignore", "pipe"], encoding: "utf8" };
  try {
    if (isOnPath("micromamba")) {
      const channel = ["--override-channels", "-c", "conda-forge"];
      const paths = ["-p", prefix, "--relocate-prefix", home];
      execFileSync("micromamba", ["create", "-y", "-q", ...paths, ...channel, `nodejs=${PINNED_NODE}`], options);
    } else {
      mkdirSync(prefix);
      const flags = ["--prefix=.", "--global=false", "--dry-run=false", "--ignore-scripts", "--no-save"];
      const inPrefix = { ...options, cwd: prefix, shell: WINDOWS };
      execFileSync("npm", ["install", ...flags, `node@npm:${nodeBinaryPackage()}@${PINNED_NODE}`], inPrefix);
    }
    renameSync(prefix, home);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The package that npm's `node` installs from a script, which users often turn off. */
function nodeBinaryPackage() {
  const platform = WINDOWS ? "win" : process.platform;
  return `${platform === "darwin" && process.arch === "arm64" ? "node-bin" : "node"}-${platform}-${process.arch}`;
}

function isOnPath(name) {
  return (process.env.PATH ?? "").split(delimiter).some((dir) => existsSync(join(dir, WINDOWS ? `${name}.exe` : name)));
}

function fail(message) {
  console.error(`pi-web: ${message}`);
  process.exit(1);
}
