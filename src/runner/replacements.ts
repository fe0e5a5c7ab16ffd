import { copyFileSync, existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { AgentSessionRuntime, SessionManager } from "@earendil-works/pi-coding-agent";
import type { Params } from "../protocol/frames.ts";
import { pi } from "./pi.ts";

export function openTranscript(cwd: string, { sessionId, dir, file, leafId, name }: Params<"open">): SessionManager {
  const path = dir ? file && resolve(dir, file) : sessionId && pi.SessionManager.findById(cwd, sessionId);
  const manager =
    path && existsSync(path)
      ? pi.SessionManager.open(path, dir, cwd)
      : pi.SessionManager.create(cwd, dir, { id: sessionId });
  if (leafId && manager.getEntry(leafId)) manager.branch(leafId);
  if (name && name !== manager.getSessionName()) manager.appendSessionInfo(name);
  return manager;
}

/** Follows the calls that replace pi's session or its extensions, during which it must not be given a message. */
export class Replacements {
  readonly #running = new Set<Promise<unknown>>();

  async ended(): Promise<void> {
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
  }

  follow<A extends unknown[], R>(replace: (...args: A) => Promise<R>): (...args: A) => Promise<R> {
    return (...args) => {
      const result = replace(...args).finally(() => this.#running.delete(result));
      this.#running.add(result);
      return result;
    };
  }

  attach(runtime: AgentSessionRuntime): void {
    const switchSession = runtime.switchSession.bind(runtime);
    runtime.newSession = this.follow(runtime.newSession.bind(runtime));
    runtime.fork = this.follow(runtime.fork.bind(runtime));
    runtime.switchSession = this.follow(async (path, options) => {
      const own = ownCopy(resolve(runtime.cwd, path), runtime.session.sessionManager.getSessionDir());
      return switchSession(own, { ...options, cwdOverride: runtime.cwd });
    });
  }
}

/** A transcript elsewhere may have another writer, and would be left behind when this session is erased. */
function ownCopy(file: string, dir: string): string {
  if (dirname(file) === dir) return file;
  const copy = join(dir, `${Date.now()}-${basename(file)}`);
  copyFileSync(file, copy);
  return copy;
}
