import { execa } from "execa";

const PRUNE_EVERY_MS = 2000;

/** Keeps the last whole line it was sent. Its input ends when the host does, however that happens. */
const SCRIPT = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done';

/**
 * Knows every process group that the host is responsible for, and has a small shell outlive the host to kill them.
 * Windows needs none: there Node puts children in a job that ends with their parent.
 */
export class Reaper implements Disposable {
  /** Each with the runner that it belongs to. */
  readonly #groups = new Map<number, object>();
  // A group that has emptied must be forgotten before the system hands its number to a stranger.
  readonly #pruning = setInterval(() => this.#prune(), PRUNE_EVERY_MS).unref();
  #shell = this.#startShell();

  add(group: number, owner: object): void {
    // Signalling group 1 or 0 would reach every process, or the host's own.
    if (!Number.isInteger(group) || group < 2) throw new Error(`${group} is not a process group.`);
    this.#groups.set(group, owner);
    this.#tellShell();
  }

  kill(owner: object): void {
    for (const [group, its] of this.#groups)
      if (its === owner && this.#groups.delete(group)) signalGroup(group, "SIGKILL");
    this.#tellShell();
  }

  [Symbol.dispose](): void {
    clearInterval(this.#pruning);
    this.#shell?.stdin.end();
  }

  #prune(): void {
    const isShellGone = this.#shell?.nodeChildProcess.signalCode;
    if (isShellGone) this.#shell = this.#startShell();
    const gone = [...this.#groups.keys()].filter((group) => !signalGroup(group, 0));
    for (const group of gone) this.#groups.delete(group);
    if (gone.length > 0 || isShellGone) this.#tellShell();
  }

  #tellShell(): void {
    this.#shell?.stdin.write(`${[...this.#groups.keys()].join(" ")}\n`, () => {});
  }

  #startShell() {
    if (process.platform === "win32") return undefined;
    return execa("/bin/sh", ["-c", SCRIPT, "pi-web-reaper"], {
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
      reject: false,
      extendEnv: false,
      cwd: "/",
    });
  }
}

function signalGroup(group: number, signal: "SIGKILL" | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}
