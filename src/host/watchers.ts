import { messageOf } from "../protocol/errors.ts";
import type { AddOn } from "./add-on.ts";
import type { HostEvent } from "./context.ts";
import type { Lifecycle } from "./lifecycle.ts";
import type { HostSettings } from "./settings.ts";
import { envFiles } from "./source/env-files.ts";
import { isInside } from "./source/paths.ts";
import { AgentWatcher } from "./source/watcher.ts";

interface Watched {
  watcher: AgentWatcher;
  hasCode: boolean;
  sessions: Set<Lifecycle>;
}

/** One watcher for each agent folder in use, which reloads the sessions that run it. */
export class Watchers {
  readonly #byDir = new Map<string, Watched>();

  constructor(
    private readonly settings: HostSettings,
    private readonly report: (event: HostEvent) => void,
    private readonly addOns: readonly AddOn[],
  ) {}

  /** Settles once no save can be missed. */
  async watch(dir: string, hasCode: boolean, session: Lifecycle): Promise<void> {
    const { watch, watchDirs, launchDir, dataDir, clonesDir } = this.settings;
    if (!watch || isInside(dir, clonesDir)) return;
    let watched = this.#byDir.get(dir);
    if (!watched || (hasCode && !watched.hasCode)) {
      const sessions = watched?.sessions ?? new Set();
      void watched?.watcher[Symbol.asyncDispose]();
      const watcher = new AgentWatcher({
        dir,
        hasCode,
        extraDirs: watchDirs,
        files: envFiles([launchDir]),
        ignoredDir: dataDir,
        onChange: () => {
          reloadAll([...sessions]);
          for (const addOn of this.addOns) addOn.codeChanged?.(dir);
        },
        onError: (error) => this.report({ type: "warning", message: `Watching ${dir}: ${messageOf(error)}` }),
      });
      watched = { watcher, hasCode, sessions };
      this.#byDir.set(dir, watched);
    }
    watched.sessions.add(session);
    await watched.watcher.ready;
  }

  addImports(dir: string, files: readonly string[]): void {
    this.#byDir.get(dir)?.watcher.addFiles(files);
  }

  async unwatch(dir: string, session: Lifecycle): Promise<void> {
    const watched = this.#byDir.get(dir);
    if (!watched?.sessions.delete(session) || watched.sessions.size > 0) return;
    this.#byDir.delete(dir);
    await watched.watcher[Symbol.asyncDispose]();
  }
}

/** The session used last is the one that the author is most likely about to try, so it goes first. */
function reloadAll(sessions: Lifecycle[]): void {
  const inUse = sessions.filter(({ phase }) => phase.name !== "asleep" && phase.name !== "stopped");
  const usedLast = () => inUse.reduce((last, one) => (one.lastUsed > last.lastUsed ? one : last));
  for (const session of inUse) session.reload.onChange(() => session === usedLast());
}
