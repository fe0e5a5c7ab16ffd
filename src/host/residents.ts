import { setTimeout as sleep } from "node:timers/promises";
import { PiWebError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Lifecycle } from "./lifecycle.ts";

const TRIM_AFTER_MS = 100;
const RECHECK_PINNED_MS = 5000;
const WAIT_FOR_ROOM_MS = 10_000;
const ASK = { ms: 1000, error: () => new PiWebError("UPSTREAM_TIMEOUT", "The runner is busy.") };

/** The sessions that have a runner: lets new ones in while there is room, and puts the least recently used to sleep. */
export class Residents {
  readonly #residents = new Set<Lifecycle>();
  readonly #waiting = new Map<Lifecycle, () => void>();
  readonly #recheck = setTimeout(() => this.onIdle(), RECHECK_PINNED_MS).unref();
  #trim: "none" | "scheduled" | "running" | "again" = "none";

  constructor(private readonly limits: { maxIdle: number; maxRunners: number }) {}

  get count(): number {
    return this.#residents.size + this.#waiting.size;
  }

  /** Waits a while for room, and returns an error if there was none. */
  async admit(session: Lifecycle, signal: AbortSignal): Promise<PiWebError | undefined> {
    const { maxRunners } = this.limits;
    if (this.#residents.size < maxRunners) this.#residents.add(session);
    else if (this.#waiting.size < LIMITS.waitingSessions) {
      const admitted = new Promise<void>((resolve) => this.#waiting.set(session, resolve));
      this.onIdle();
      await Promise.race([admitted, sleep(WAIT_FOR_ROOM_MS, undefined, { signal, ref: false }).catch(() => {})]);
      this.#waiting.delete(session);
    }
    if (this.#residents.has(session)) return undefined;
    return new PiWebError("AT_CAPACITY", `All ${maxRunners} runners are in use. Try again, or raise --max-runners.`);
  }

  release(session: Lifecycle): void {
    if (!this.#residents.delete(session)) return;
    const [next, admit] = this.#waiting.entries().next().value ?? [];
    if (!next) return;
    this.#waiting.delete(next);
    this.#residents.add(next);
    admit?.();
  }

  onIdle(): void {
    if (this.#residents.size <= this.limits.maxIdle && this.#waiting.size === 0) return;
    if (this.#trim === "running") this.#trim = "again";
    if (this.#trim !== "none") return;
    this.#trim = "scheduled";
    setTimeout(() => this.#putExcessToSleep(), this.#waiting.size > 0 ? 0 : TRIM_AFTER_MS).unref();
  }

  async #putExcessToSleep(): Promise<void> {
    this.#trim = "running";
    const idle = [...this.#residents].filter(maySleep).sort((a, b) => a.lastUsed - b.lastUsed);
    for (const [at, session] of idle.entries()) {
      // A pinned runner is passed over, but no newer one sleeps in its place unless someone waits for room.
      if (at >= idle.length - this.limits.maxIdle && this.#waiting.size === 0) break;
      const { runner, lastUsed } = session;
      const resources = await runner?.call("resources", {}, ASK).catch(() => undefined);
      if (!runner || !resources || resources.pinned) this.#recheck.refresh();
      else if (session.runner === runner && session.lastUsed === lastUsed && maySleep(session))
        await session.sleep(runner);
    }
    const again = (this.#trim as string) === "again";
    this.#trim = "none";
    if (again) this.onIdle();
  }
}

/** A runner on old code stays, since the code on disk may not load. */
function maySleep(session: Lifecycle): boolean {
  return session.isIdle && !session.reload.status;
}
