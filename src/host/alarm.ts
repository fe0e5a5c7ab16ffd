const RETRY_AFTER_MS = 1000;
/** Timers stand still while a machine sleeps, and know nothing of a clock that is set. */
const LONGEST_WAIT_MS = 10_000;

/**
 * Runs `work` whenever it is rung, one run at a time, and again at the epoch time that it returns. A ring during a run
 * brings another. Work that throws is reported and run again, so it must be safe to repeat.
 */
export class Alarm {
  #timer?: NodeJS.Timeout;
  #running?: Promise<void>;
  #isRung = false;
  #isStopped = false;

  constructor(
    private readonly work: () => Promise<number | undefined>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Settles once a run that began after the ring has ended. */
  ring(): Promise<void> {
    this.#isRung = true;
    this.#running ??= this.#run();
    return this.#running;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    await this.#running;
  }

  async #run(): Promise<void> {
    await undefined; // So that `#running` is set before it is cleared.
    while (this.#isRung && !this.#isStopped) {
      this.#isRung = false;
      clearTimeout(this.#timer);
      const at = await this.work().catch((error) => {
        if (!this.#isStopped) this.onError(error);
        return Date.now() + RETRY_AFTER_MS;
      });
      if (at === undefined || this.#isStopped) continue;
      this.#timer = setTimeout(() => this.ring(), Math.max(0, Math.min(at - Date.now(), LONGEST_WAIT_MS))).unref();
    }
    this.#running = undefined;
  }
}
