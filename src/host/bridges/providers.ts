import type { Runner } from "../process/runner.ts";
import type { Session } from "../session.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

/** By then a runner that is not blocked has given up on a hook, or soon will. */
const LOOK_AFTER_MS = 5000;

/** Finds the providers that were at work when a runner blocked, and keeps them out of the next. */
export class ProvidersBridge implements Bridge {
  #blocked: string[] = [];
  #atWork: string[] = [];
  #timer?: NodeJS.Timeout;

  readonly frames: FrameHandlers = {
    providers_at_work: ({ files }) => {
      this.#atWork = files;
      clearTimeout(this.#timer);
      if (files.length > 0)
        this.#timer = setTimeout(
          () => this.session.lifecycle.runner?.call("ping", {}).catch(() => {}),
          LOOK_AFTER_MS,
        ).unref();
    },
  };

  constructor(private readonly session: Session) {}

  /** New code deserves another try, and a trial runner is how it comes. */
  leftOut(isReload: boolean): string[] {
    if (isReload) this.#blocked = [];
    return this.#blocked;
  }

  release({ wasBlocked, failure }: Runner): void {
    clearTimeout(this.#timer);
    if (wasBlocked || failure?.code === "AGENT_LOAD_FAILED") this.#blocked.push(...this.#atWork);
    this.#atWork = [];
  }
}
