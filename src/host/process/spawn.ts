import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { execa } from "execa";

/**
 * Moves the runner's stdin and stdout to descriptors that children do not inherit, and points its descriptor 1
 * at stderr. Nothing that the agent or its children print or read can then touch a frame.
 */
const MOVE_PIPES = 'exec "$@" --moved-pipes 3<&0 4>&1 0</dev/null 1>&2';

/** Without these glibc keeps the 10 MB that loading pi frees. The runner drops them from the agent's environment. */
const ALLOCATOR = { MALLOC_ARENA_MAX: "1", MALLOC_MMAP_THRESHOLD_: "262144" };

/** Most of what loading pi makes is kept, and growing to this by collections makes a runner's start slower. */
const YOUNG_HEAP = "--min-semi-space-size=8";

/**
 * Starts a spare runner, or with a `serviceDir` to work in a service's process, as the leader of its own process
 * group, so that Ctrl-C reaches only the host.
 */
export function spawnRunner(
  { bootstrap, memoryMb }: { bootstrap: string; memoryMb: number },
  env: Record<string, string>,
  serviceDir?: string,
): ChildProcessWithoutNullStreams {
  const script = serviceDir ? [bootstrap, "--service"] : [YOUNG_HEAP, bootstrap, "--spare"];
  const node = [process.execPath, `--max-old-space-size=${memoryMb}`, ...script];
  const isPosix = process.platform !== "win32";
  const [file = "", ...args] = isPosix ? ["/bin/sh", "-c", MOVE_PIPES, "pi-web-runner", ...node] : node;
  const options = {
    env: { ...ALLOCATOR, ...env, PI_WEB_NODE: process.execPath },
    extendEnv: false,
    cwd: serviceDir,
    detached: isPosix,
    cleanup: false,
    buffer: false,
    reject: false,
  } as const;
  const subprocess = execa(file, args, options);
  const child = subprocess.nodeChildProcess as ChildProcessWithoutNullStreams;
  // When the system refuses outright, as for too large an environment, execa's stand-in child says nothing.
  if (!child.pid) void subprocess.then(({ originalMessage }) => child.emit("error", new Error(originalMessage)));
  return child;
}
