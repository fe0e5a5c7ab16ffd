import { availableParallelism } from "node:os";
import PQueue from "p-queue";
import { PiWebError } from "../../protocol/errors.ts";
import { Reaper } from "./reaper.ts";
import { Runner } from "./runner.ts";
import { spawnRunner } from "./spawn.ts";

/** A new spare waits this long, to leave the processor to the session that took the last one. */
const REFILL_AFTER_MS = 120;
/** While a session that someone waits for is starting, work that nobody waits for holds back, for this long at most. */
const HURRY_LIMIT_MS = 1000;
/** However many are waited for, one of the others gets a runner this often. */
const OTHERS_EVERY_MS = 3000;
const CHECK_MEMORY_MS = 500;
const BOOT_ATTEMPTS = 3;
const BOOT_TIMEOUT_MS = 60_000;

/** Node reads these when it starts, so a process that is already running cannot take them on. */
const READ_AT_START = /^(NODE_(?!ENV$)|TZ$|LD_|UV_|SSL_CERT_|OPENSSL_CONF$)/;

export interface SpareOptions {
  bootstrap: string;
  /** What every runner starts with. */
  env: Record<string, string>;
  count: number;
  /** What one process may hold, in megabytes. */
  memoryMb: number;
}

export interface SpareRequest {
  env: Record<string, string>;
  signal: AbortSignal;
  /** Whether someone is waiting for it now. Others leave the last spare to those who are. */
  isUrgent(): boolean;
}

interface Waiter extends SpareRequest {
  failures: number;
  since: number;
  resolve(runner: Runner): void;
  reject(error: unknown): void;
}

/** Starts every runner, a few at a time, and keeps some ready that have imported pi and nothing of the user's. */
export class Spares implements AsyncDisposable {
  /** Under `--watch`, spares load the compiler too. */
  expectsNewCode = false;
  readonly #reaper = new Reaper();
  readonly #spawns = new PQueue({ concurrency: availableParallelism() });
  readonly #all = new Set<Runner>();
  readonly #ready = new Set<Runner>();
  readonly #waiters = new Set<Waiter>();
  readonly #hurried = new Map<Runner, NodeJS.Timeout>();
  readonly #refill = setTimeout(
    () => this.#mayRefill && this.#fill(this.options.count + this.#waiters.size),
    REFILL_AFTER_MS,
  ).unref();
  readonly #memoryWatch = setInterval(() => this.#checkMemory(), CHECK_MEMORY_MS).unref();
  #booting = 0;
  #servedOtherAt = 0;
  #isRefilling = false;
  #isClosed = false;

  /** The first runner starts at once, since the default session is about to ask for it. */
  constructor(private readonly options: SpareOptions) {
    this.#fill(1);
  }

  async take(request: SpareRequest): Promise<Runner> {
    const { env, signal } = request;
    signal.throwIfAborted();
    if (Object.keys(env).some((name) => READ_AT_START.test(name) && env[name] !== this.options.env[name])) {
      return this.#spawns.add(() => this.#boot(env), { priority: 1 });
    }
    const { promise, resolve, reject } = Promise.withResolvers<Runner>();
    const waiter = { ...request, resolve, reject, failures: 0, since: performance.now() };
    const giveUp = () => this.#waiters.delete(waiter) && reject(signal.reason);
    signal.addEventListener("abort", giveUp);
    this.#waiters.add(waiter);
    this.handOut();
    return promise.finally(() => signal.removeEventListener("abort", giveUp));
  }

  /** A process for a service, which its errors call `name`. Runners that are waited for go first. */
  startService(env: Record<string, string>, cwd: string, name: string): Promise<Runner> {
    return this.#spawns.add(() => this.#boot(env, { cwd, name }), { priority: -1 });
  }

  /** Call when a request may have become urgent. */
  handOut(): void {
    for (const runner of this.#ready) {
      const waiter = this.#nextWaiter();
      if (!waiter) break;
      this.#ready.delete(runner);
      this.#waiters.delete(waiter);
      if (!waiter.isUrgent()) this.#servedOtherAt = performance.now();
      else this.#hurried.set(runner, setTimeout(() => this.started(runner), HURRY_LIMIT_MS).unref());
      waiter.resolve(runner);
      this.#isRefilling = true;
      this.#refill.refresh();
    }
    const urgent = [...this.#waiters].filter((one) => one.isUrgent()).length;
    if (this.#hurried.size > 0 || urgent === this.#waiters.size) this.#fill(urgent);
    else this.#fill(this.#waiters.size + Math.min(1, this.options.count));
  }

  /** Call once a runner serves its session. */
  started(runner: Runner): void {
    clearTimeout(this.#hurried.get(runner));
    if (!this.#hurried.delete(runner)) return;
    this.#refill.refresh();
    this.handOut();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#refill);
    clearInterval(this.#memoryWatch);
    for (const runner of this.#all) runner.kill(shuttingDown());
    await Promise.all([...this.#all].map((runner) => runner.exited));
    this.#reaper[Symbol.dispose]();
  }

  /** Kills every process that runs something of the user's. */
  killTaken(reason: PiWebError): void {
    for (const runner of this.#all) if (runner.listener) runner.kill(reason);
  }

  get readyCount(): number {
    return this.#ready.size;
  }

  get #mayRefill(): boolean {
    return this.#isRefilling && this.#hurried.size === 0;
  }

  /** The first that someone waits for. Another goes only if a spare would be left over, or it has waited too long. */
  #nextWaiter(): Waiter | undefined {
    const waiters = [...this.#waiters];
    const other = waiters.find((one) => !one.isUrgent());
    if (other && performance.now() - Math.max(other.since, this.#servedOtherAt) > OTHERS_EVERY_MS) return other;
    const isFree = this.#hurried.size === 0 && (this.#ready.size > 1 || this.options.count === 0);
    return waiters.find((one) => one.isUrgent()) ?? (isFree ? other : undefined);
  }

  #checkMemory(): void {
    for (const runner of this.#all) runner.killIfOver(this.options.memoryMb);
  }

  #fill(wanted: number): void {
    while (!this.#isClosed && this.#ready.size + this.#booting < wanted) {
      this.#booting++;
      this.#spawns
        .add(() => this.#boot(this.options.env))
        .then(
          (runner) => {
            this.#booting--;
            this.#ready.add(runner);
            this.handOut();
            if (this.#ready.has(runner)) runner.call("warm_up", { compiler: this.expectsNewCode }).catch(() => {});
          },
          (error) => {
            this.#booting--;
            const [waiter] = this.#waiters;
            if (waiter && ++waiter.failures >= BOOT_ATTEMPTS && this.#waiters.delete(waiter)) waiter.reject(error);
            this.handOut();
          },
        );
    }
  }

  async #boot(env: Record<string, string>, service?: { cwd: string; name: string }): Promise<Runner> {
    if (this.#isClosed) throw shuttingDown();
    const runner = new Runner(spawnRunner(this.options, env, service?.cwd), this.#reaper, service?.name);
    this.#all.add(runner);
    void runner.exited.then(() => {
      this.#all.delete(runner);
      this.started(runner);
      if (this.#ready.delete(runner)) this.#refill.refresh();
    });
    const timer = setTimeout(() => runner.kill(shuttingDown()), BOOT_TIMEOUT_MS);
    await runner.booted.finally(() => clearTimeout(timer));
    return runner;
  }
}

export function shuttingDown(): PiWebError {
  return new PiWebError("SHUTTING_DOWN", "The host is shutting down.");
}
