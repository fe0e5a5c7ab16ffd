import { setTimeout as sleep } from "node:timers/promises";
import { PiWebError, toPiWebError } from "../protocol/errors.ts";
import type { ReloadStatus } from "../protocol/stream.ts";
import type { Lifecycle } from "./lifecycle.ts";
import type { Runner } from "./process/runner.ts";

const DEBOUNCE_MS = 200;
/** Long enough for an editor to finish writing the file. */
const LOAD_EARLY_AFTER_MS = 10;
/** Sessions that nobody is asking leave the processor to those that are, for this long. */
const UNASKED_AFTER_MS = 600;
/** Past this, requests go to the old code rather than wait for endless saves, a slow load or a slow call. */
const HOLD_LIMIT_MS = 5000;
const FORCED_DRAIN_MS = 2000;
/** A process that was killed, or a full disk, says nothing about the code, which is tried again after each of these. */
const AGAIN_AFTER_MS = [200, 1000, 3000];
const NOT_THE_CODE = ["RUNNER_CRASHED", "STORE_UNAVAILABLE"];

type Until = (condition: () => boolean) => Promise<void>;

const superseded = () => new PiWebError("RUNNER_CRASHED", "Newer code replaced this runner's.");

interface Trigger {
  debounceMs: number;
  isFirst(): boolean;
  force: boolean;
}

/** From the first change until the swap or the failure. Each further change starts a new attempt within it. */
interface Pending {
  attempt: AbortController;
  changedAt: number;
  stage: "holding" | "passing" | "draining";
  isForced: boolean;
  hasLoadedEarly: boolean;
  holdTimer: NodeJS.Timeout;
  outcome: PromiseWithResolvers<ReloadStatus>;
}

/** Moves a session to new code without dropping a request, and leaves it on the old code if the new is broken. */
export class Reload {
  #pending?: Pending;
  #failed?: { runner: Runner; error: PiWebError };

  constructor(private readonly lifecycle: Lifecycle) {}

  get isPending(): boolean {
    return this.#pending !== undefined;
  }

  /** Whether new requests wait for the new code. They do not wait out a turn or a dialog. */
  get isHolding(): boolean {
    const pending = this.#pending;
    return !!pending && pending.stage !== "passing" && (pending.isForced || !this.lifecycle.owner.isEngaged);
  }

  /** Why the runner is still on old code. */
  get status(): ReloadStatus | undefined {
    const failed = this.#failed?.runner === this.lifecycle.runner ? this.#failed : undefined;
    if (failed) return { phase: "failed", error: failed.error.toJSON() };
    return this.#pending && { phase: "waiting" };
  }

  /** While `isFirst`, this session loads the new code during the debounce without being asked. */
  onChange(isFirst: () => boolean): void {
    void this.#attempt({ debounceMs: DEBOUNCE_MS, isFirst, force: false });
  }

  /** Settles when the new code serves, has failed, or is waiting for a turn to end. */
  now(force: boolean): Promise<ReloadStatus> {
    return this.#attempt({ debounceMs: 0, isFirst: () => true, force });
  }

  cancel(): void {
    this.#pending?.attempt.abort(superseded());
    this.#end()?.resolve({ phase: "done" });
  }

  #attempt({ debounceMs, isFirst, force }: Trigger, failures = 0) {
    const earlier = this.#pending;
    earlier?.attempt.abort(superseded());
    const pending: Pending = {
      attempt: new AbortController(),
      changedAt: performance.now(),
      stage: earlier?.stage === "passing" ? "passing" : "holding",
      isForced: force || !!earlier?.isForced,
      hasLoadedEarly: !!earlier?.hasLoadedEarly,
      holdTimer:
        earlier?.stage === "holding" ? earlier.holdTimer : setTimeout(() => this.#stopHolding(), HOLD_LIMIT_MS).unref(),
      outcome: Promise.withResolvers(),
    };
    if (earlier?.holdTimer !== pending.holdTimer) clearTimeout(earlier?.holdTimer);
    earlier?.outcome.resolve(pending.outcome.promise);
    this.#pending = pending;
    this.lifecycle.changed();
    this.#run(pending, debounceMs, isFirst).catch((error) => {
      if (pending.attempt.signal.aborted) return;
      const failure = toPiWebError(error);
      const wait = NOT_THE_CODE.includes(failure.code) && AGAIN_AFTER_MS[failures];
      if (wait && this.#pending === pending) void this.#attempt({ debounceMs: wait, isFirst, force }, failures + 1);
      else this.#fail(pending, failure);
    });
    return pending.outcome.promise;
  }

  async #run(pending: Pending, debounceMs: number, isFirst: () => boolean): Promise<void> {
    const { lifecycle } = this;
    const { signal } = pending.attempt;
    const untilMs = (ms: number) =>
      sleep(Math.max(0, pending.changedAt + ms - performance.now()), undefined, { signal });
    const until = async (condition: () => boolean) => {
      await lifecycle.until(() => signal.aborted || condition());
      signal.throwIfAborted();
    };

    // Only once in a run of saves: each early load that a later save overtakes wastes a spare.
    const earliest =
      lifecycle.runner && !pending.hasLoadedEarly ? Math.min(debounceMs, LOAD_EARLY_AFTER_MS) : debounceMs;
    await untilMs(earliest);
    // The wait that loses must end too, or it keeps this attempt and its runner for as long as the session lasts.
    const isAskedOrOver = () => lifecycle.waiting > 0 || this.#pending !== pending;
    const first = isFirst();
    if (!first && lifecycle.runner) await Promise.race([untilMs(UNASKED_AFTER_MS), until(isAskedOrOver)]);
    await until(() => !("done" in lifecycle.phase));
    const old = lifecycle.runner;
    if (!old) return this.#startAfresh(pending);

    pending.hasLoadedEarly = true;
    const isUrgent = () => first || lifecycle.waiting > 0 || lifecycle.lastUsed > pending.changedAt;
    const loaded = await lifecycle.owner.load({ trial: true, signal, isUrgent }).catch(toPiWebError);
    const next = loaded instanceof PiWebError ? undefined : loaded;
    const failure = () => (loaded instanceof PiWebError ? loaded : loaded.failure);
    try {
      await untilMs(debounceMs);
      if (failure()) await throwUnlessPortIsOurs(failure(), old);
      if (!(await this.#drain(pending, old, until))) {
        // Not kept through the wait: its timers would run beside those of the old code.
        next?.kill(superseded());
        return await this.#waitAndRetry(pending, old, until);
      }
      await throwUnlessPortIsOurs(failure(), old);
      signal.throwIfAborted();
    } catch (error) {
      next?.kill(superseded());
      throw error;
    }
    if (lifecycle.runner !== old) {
      // It crashed meanwhile, and whatever follows it loads the files as they are now.
      next?.kill(superseded());
      return this.#startAfresh(pending);
    }
    const swapped = lifecycle.swap(old, failure() ? undefined : next);
    this.#end();
    await swapped;
    this.#report(pending);
  }

  /** Holds new requests until those in flight have ended. False if a turn, a dialog or a slow call is in the way. */
  async #drain(pending: Pending, old: Runner, until: Until): Promise<boolean> {
    const { lifecycle } = this;
    const { isForced } = pending;
    const isDrained = () => lifecycle.runner !== old || (lifecycle.calls === 0 && !lifecycle.owner.isEngaged);
    pending.stage = "draining";
    if (isForced && lifecycle.owner.isEngaged) old.call("abort", {}).catch(() => {});
    await Promise.race([
      until(() => isDrained() || (!isForced && lifecycle.owner.isEngaged)),
      sleep(isForced ? FORCED_DRAIN_MS : HOLD_LIMIT_MS, undefined, { ref: false }),
    ]);
    pending.attempt.signal.throwIfAborted();
    return isForced || isDrained();
  }

  async #waitAndRetry(pending: Pending, old: Runner, until: Until): Promise<void> {
    const { lifecycle } = this;
    const haveEnded = lifecycle.callsSoFar();
    pending.stage = "passing";
    lifecycle.changed();
    lifecycle.owner.onReload({ phase: "waiting" });
    pending.outcome.resolve({ phase: "waiting" });
    await until(() => lifecycle.runner !== old || (haveEnded() && !lifecycle.owner.isEngaged));
    pending.stage = "draining";
    void this.now(false);
  }

  async #startAfresh(pending: Pending): Promise<void> {
    this.#end();
    if (this.lifecycle.phase.name === "failed") this.lifecycle.wake();
    await this.lifecycle.until(() => !("done" in this.lifecycle.phase));
    this.#report(pending);
  }

  #report({ changedAt, outcome }: Pending): void {
    const { phase, owner } = this.lifecycle;
    const durationMs = Math.round(performance.now() - changedAt);
    const status: ReloadStatus =
      phase.name === "failed" ? { phase: "failed", error: phase.error.toJSON() } : { phase: "done", durationMs };
    if (phase.name === "live") owner.onReload(status);
    outcome.resolve(status);
  }

  #fail({ outcome }: Pending, error: PiWebError): void {
    const { runner, owner } = this.lifecycle;
    this.#failed = runner && { runner, error };
    this.#end();
    const status = { phase: "failed", error: error.toJSON() } as const;
    owner.onReload(status);
    outcome.resolve(status);
  }

  #stopHolding(): void {
    if (this.#pending?.stage === "holding") this.#pending.stage = "passing";
    this.lifecycle.changed();
  }

  #end() {
    const pending = this.#pending;
    this.#pending = undefined;
    clearTimeout(pending?.holdTimer);
    this.lifecycle.changed();
    return pending?.outcome;
  }
}

/** New code that fails only for a port that the old runner holds will load once that one has gone. */
async function throwUnlessPortIsOurs(failure: PiWebError | undefined, old: Runner): Promise<void> {
  const port = failure?.details.busyPort;
  if (failure && !(port && (await old.call("resources", {})).ports.includes(port))) throw failure;
}
