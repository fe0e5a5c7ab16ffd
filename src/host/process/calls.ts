import { BusyMap } from "../../protocol/busy-map.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { Notice } from "../../protocol/frames.ts";

const LULL_MS = 2;

export interface Deadline {
  ms: number;
  error(): PiWebError;
}

/** The runner died before it read this call, so making it again cannot do anything twice. */
export class UnreadCallError extends PiWebError {}

interface Call {
  resolve(data: unknown): void;
  reject(error: Error): void;
  deadline?: Deadline;
  dueAt: number;
}

/**
 * The calls that wait for a runner's answer. A ping goes ahead of the first one, and again while any wait.
 * The runner answers a ping before it reads on, so an unanswered one shows both that its event loop is stuck
 * and that it has seen none of the calls sent since.
 */
export class Calls {
  readonly #waiting = new BusyMap<number, Call>();
  #lastId = 0;
  #crowdedAt = Number.NEGATIVE_INFINITY;
  #ping?: { id: number; ticks: number };
  #watchdog?: NodeJS.Timeout;
  /** One timer for the earliest deadline, as one for each call costs more than its frame does. */
  #expiry?: { at: number; timer: NodeJS.Timeout };
  #stall?: { tickMs: number; ticks: number; onStall(): void };

  constructor(private readonly send: (frame: object) => void) {}

  make(type: string, params: object, deadline?: Deadline): Promise<unknown> {
    const now = performance.now();
    // Under concurrent load a crash takes calls with it anyway, and a ping in every lull would cost a tenth of the rate.
    if (this.#waiting.size > 1) this.#crowdedAt = now;
    else if (this.#waiting.size === 0 && now - this.#crowdedAt > LULL_MS) this.#sendPing();
    if (this.#stall) this.#watchdog ??= setInterval(() => this.#tick(), this.#stall.tickMs).unref();
    const id = ++this.#lastId;
    this.send({ type, id, ...params });
    const dueAt = now + (deadline?.ms ?? Number.POSITIVE_INFINITY);
    this.#expireBy(dueAt);
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject, deadline, dueAt }));
  }

  answer({ id, success, data, error = "pi refused the command.", problem }: Notice<"response">): void {
    if (id === this.#ping?.id) this.#ping = undefined;
    const call = this.#waiting.take(Number(id));
    if (success) call?.resolve(data);
    else call?.reject(problem ? PiWebError.from(problem) : new PiWebError("UPSTREAM_ERROR", error));
  }

  /** Calls `onStall` when the runner reads nothing for `limitMs`. Counted in ticks, as the host may be paused too. */
  watch(limitMs: number, onStall: () => void): void {
    const tickMs = Math.min(500, Math.ceil(limitMs / 10));
    this.#stall = { tickMs, ticks: limitMs / tickMs, onStall };
  }

  /** Only of a runner that has exited is it certain that it never will read a call. */
  failAll(error: PiWebError, { hasExited = false } = {}): void {
    const unreadAfter = hasExited && error.code === "RUNNER_CRASHED" ? this.#ping?.id : undefined;
    for (const [id] of this.#waiting.entries()) {
      this.#waiting
        .take(id)
        ?.reject(unreadAfter && id > unreadAfter ? new UnreadCallError(error.code, error.message) : error);
    }
    this.#stall = undefined;
    clearTimeout(this.#expiry?.timer);
    this.#expiry = undefined;
    this.#stopWatchdog();
  }

  #expireBy(at: number): void {
    if (at >= (this.#expiry?.at ?? Number.POSITIVE_INFINITY)) return;
    clearTimeout(this.#expiry?.timer);
    this.#expiry = { at, timer: setTimeout(() => this.#expire(), Math.max(1, at - performance.now())).unref() };
  }

  #expire(): void {
    this.#expiry = undefined;
    const now = performance.now();
    for (const [id, { deadline, dueAt }] of this.#waiting.entries()) {
      if (deadline && dueAt <= now) this.#waiting.take(id)?.reject(deadline.error());
      else this.#expireBy(dueAt);
    }
  }

  #sendPing(): void {
    if (this.#ping) return;
    this.#ping = { id: ++this.#lastId, ticks: 0 };
    this.send({ type: "ping", id: this.#ping.id });
  }

  #tick(): void {
    if (this.#ping) {
      if (this.#stall && ++this.#ping.ticks > this.#stall.ticks) this.#stall.onStall();
    } else if (this.#waiting.size > 0) this.#sendPing();
    else this.#stopWatchdog();
  }

  #stopWatchdog(): void {
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
  }
}
