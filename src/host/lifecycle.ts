import { setTimeout as sleep } from "node:timers/promises";
import { PiWebError, toPiWebError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ReloadStatus } from "../protocol/stream.ts";
import { NotHere } from "./peers.ts";
import { UnreadCallError } from "./process/calls.ts";
import type { Runner } from "./process/runner.ts";
import { Reload } from "./reload.ts";
import type { Residents } from "./residents.ts";

/** The wait before each start that follows a crash. Past the last, only a request starts the session again. */
const BACK_OFF_MS = [0, 100, 400, 1000, 2500, 5000];
/** A runner that lasted this long has recovered. */
const HEALTHY_AFTER_MS = 10_000;
/** A broken agent answers with its last error for this long, instead of using up a process for each request. */
const RETRY_LOAD_AFTER_MS = 500;

type Settled =
  | { name: "asleep"; crash?: PiWebError; noRoom?: PiWebError }
  | { name: "live"; runner: Runner; since: number }
  | { name: "failed"; error: PiWebError; since: number }
  | { name: "stopped"; reason: PiWebError };

export type Phase = Settled | { name: "starting" | "closing"; done: Promise<Settled>; cancel: AbortController };

export interface LoadOptions {
  trial: boolean;
  signal: AbortSignal;
  isUrgent(): boolean;
}

/** The session, as its lifecycle needs it. */
export interface Owner {
  /** Whether a turn, a compaction, a dialog or the delivery of a message is under way. */
  readonly isEngaged: boolean;
  load(options: LoadOptions): Promise<Runner>;
  open(runner: Runner): Promise<void>;
  /** The runner that had the transcript has exited. */
  release(runner: Runner): Promise<void>;
  onPhase(phase: Phase): void;
  onReload(status: ReloadStatus): void;
  onDemand(): void;
}

/**
 * Which process, if any, serves a session. Each change of process is one `starting` or `closing` phase,
 * so there is never more than one writer of the transcript.
 */
export class Lifecycle {
  phase: Phase;
  lastUsed = performance.now();
  /** Requests in flight in the runner, and those that wait for it. */
  calls = 0;
  waiting = 0;
  readonly reload: Reload;
  #crashes = 0;
  /** Counts the calls in flight that began since the last `callsSoFar`. */
  #recent = { calls: 0 };
  #change?: PromiseWithResolvers<void>;

  constructor(
    readonly owner: Owner,
    private readonly residents: Residents,
    stoppedBy?: PiWebError,
  ) {
    this.phase = stoppedBy ? { name: "stopped", reason: stoppedBy } : { name: "asleep" };
    this.reload = new Reload(this);
  }

  get runner(): Runner | undefined {
    return this.phase.name === "live" ? this.phase.runner : undefined;
  }

  get isIdle(): boolean {
    return this.phase.name === "live" && this.calls + this.waiting === 0 && !this.owner.isEngaged;
  }

  /** Runs `action` on the session's runner, waking it or waiting out a reload first. */
  async use<T>(action: (runner: Runner) => T | Promise<T>): Promise<T> {
    if (this.calls + this.waiting >= LIMITS.callsPerSession) {
      throw new PiWebError("TOO_MANY_REQUESTS", `The session already has ${LIMITS.callsPerSession} requests open.`);
    }
    for (let attempt = 1; ; attempt++) {
      this.lastUsed = performance.now();
      let runner = this.#available();
      for (; !runner; runner = this.#available()) await this.#awaitRunner();
      const recent = this.#recent;
      recent.calls++;
      this.calls++;
      try {
        return await action(runner);
      } catch (error) {
        // That would have it done again elsewhere, and it has begun here.
        if (error instanceof NotHere)
          throw new PiWebError("RUNNER_CRASHED", "The session moved to another host before this had ended.");
        if (!(error instanceof UnreadCallError) || attempt > 2) throw error;
        await runner.exited;
      } finally {
        this.calls--;
        if (--recent.calls === 0) this.changed();
      }
    }
  }

  /** Returns a test of whether the calls in flight now have ended, whatever begins later. */
  callsSoFar(): () => boolean {
    const later = { calls: 0 };
    this.#recent = later;
    return () => this.calls === later.calls;
  }

  /** Starts a runner unless there is one, and says nothing of failure beyond the phase. */
  wake(): void {
    if (this.phase.name !== "asleep" && this.phase.name !== "failed") return;
    const delay = "crash" in this.phase && BACK_OFF_MS[Math.min(this.#crashes, BACK_OFF_MS.length) - 1];
    void this.#transition("starting", async (signal) => {
      if (delay) await sleep(delay, undefined, { signal });
      const noRoom = await this.residents.admit(this, signal);
      return noRoom ? { name: "asleep", noRoom } : this.#start(undefined, signal);
    });
  }

  /** Replaces the runner with `next`, which has loaded, or else with a new one. */
  swap(old: Runner, next: Runner | undefined): Promise<Settled> {
    return this.#transition("starting", async (signal) => {
      await this.#close(old, new PiWebError("RUNNER_CRASHED", "A forced reload cut this request off."));
      return this.#start(next, signal);
    });
  }

  async sleep(runner: Runner): Promise<void> {
    await this.#transition("closing", async () => {
      await this.#close(runner, new PiWebError("RUNNER_CRASHED", "The session went to sleep."));
      return { name: "asleep" };
    });
  }

  /** Until `resume`, requests that need the runner fail with `reason`. */
  async stop(reason: PiWebError): Promise<void> {
    const from = this.phase;
    if ("cancel" in from) from.cancel.abort(reason);
    this.reload.cancel();
    await this.#transition("closing", async () => {
      const settled = "done" in from ? await from.done : from;
      if (settled.name === "live") await this.#close(settled.runner, reason).catch(() => {});
      return { name: "stopped", reason };
    });
  }

  /** Only a session that was stopped on request comes back; one that was erased or shut down does not. */
  async resume(): Promise<void> {
    await this.until(() => this.phase.name !== "closing");
    if (this.phase.name !== "stopped") return;
    if (this.phase.reason.code !== "SESSION_STOPPED") throw this.phase.reason;
    this.#enter({ name: "asleep" });
  }

  /** Call when something that `until` may be waiting for has changed. */
  changed(): void {
    this.#change?.resolve();
    this.#change = undefined;
    if (this.isIdle) this.residents.onIdle();
  }

  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await this.#nextChange();
  }

  #nextChange(): Promise<void> {
    this.#change ??= Promise.withResolvers();
    return this.#change.promise;
  }

  #available(): Runner | undefined {
    return this.reload.isHolding ? undefined : this.runner;
  }

  async #awaitRunner(): Promise<void> {
    const { phase } = this;
    if (phase.name === "stopped") throw phase.reason;
    if (phase.name === "failed" && !this.reload.isPending && performance.now() - phase.since < RETRY_LOAD_AFTER_MS) {
      throw phase.error;
    }
    this.waiting++;
    try {
      this.wake();
      this.owner.onDemand();
      if (this.waiting === 1 && this.reload.isPending) this.changed();
      const settled = await ("done" in this.phase ? this.phase.done : this.#nextChange());
      if (settled?.name === "failed") throw settled.error;
      if (settled?.name === "asleep" && settled.noRoom) throw settled.noRoom;
    } finally {
      this.waiting--;
    }
  }

  async #start(loaded: Runner | undefined, signal: AbortSignal): Promise<Settled> {
    const runner = loaded ?? (await this.owner.load({ trial: false, signal, isUrgent: () => true }));
    const cancel = () => runner.kill(signal.reason);
    signal.addEventListener("abort", cancel);
    try {
      signal.throwIfAborted();
      await this.owner.open(runner);
      return { name: "live", runner, since: performance.now() };
    } catch (error) {
      runner.kill(toPiWebError(error));
      await runner.exited;
      await this.owner.release(runner);
      throw error;
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  async #close(runner: Runner, reason: PiWebError): Promise<void> {
    await runner.stop(reason);
    await this.owner.release(runner);
  }

  async #onExit(runner: Runner, crash: PiWebError, since: number): Promise<void> {
    if (this.runner !== runner) return;
    this.#crashes = performance.now() - since > HEALTHY_AFTER_MS ? 1 : this.#crashes + 1;
    await this.#transition("closing", async () => {
      await this.owner.release(runner);
      return runner.leftCleanly ? { name: "asleep" } : { name: "asleep", crash };
    });
    if (!runner.leftCleanly && this.#crashes <= BACK_OFF_MS.length) this.wake();
  }

  #transition(name: "starting" | "closing", work: (signal: AbortSignal) => Promise<Settled>): Promise<Settled> {
    const cancel = new AbortController();
    const done: Promise<Settled> = Promise.resolve(cancel.signal)
      .then(work)
      .catch(
        (error): Settled => ({
          name: "failed",
          error: toPiWebError(cancel.signal.reason ?? error),
          since: performance.now(),
        }),
      )
      .then((settled) => {
        // Unless `stop` has taken over meanwhile, and deals with the outcome itself.
        if (this.phase === phase) this.#enter(settled);
        return settled;
      });
    const phase = { name, done, cancel };
    this.#enter(phase);
    return done;
  }

  #enter(phase: Phase): void {
    this.phase = phase;
    if (phase.name === "live") void phase.runner.exited.then((crash) => this.#onExit(phase.runner, crash, phase.since));
    else if (!("done" in phase)) this.residents.release(this);
    this.owner.onPhase(phase);
    this.changed();
  }
}
