import { AsyncLocalStorage } from "node:async_hooks";
import { createContext, Script } from "node:vm";

interface Job {
  ms: number;
  start(): void;
  giveUp(): void;
}

/** Runs providers' code so that it cannot end or hold up the session's process. */
export class Guard {
  readonly #isInside = new AsyncLocalStorage<boolean>();
  readonly #context = createContext({ work: undefined });
  readonly #script = new Script("work()");
  readonly #jobs: Job[] = [];

  readonly #atWork = new Map<object, string>();

  /** `onAtWork` is told whose code is under way, before it runs. It is all that the host has to go by if one blocks. */
  constructor(private readonly onAtWork: (files: string[]) => void) {
    const { exit } = process;
    process.exit = (code) => {
      if (this.#isInside.getStore())
        throw new Error(`process.exit(${code ?? ""}) was called, which would end the session`);
      return exit(code);
    };
  }

  /** Rejects after `ms`, and then aborts the signal. A loop that never yields is cut off too, until the first `await`. */
  run<T>(file: string, work: (signal: AbortSignal) => T | Promise<T>, ms: number): Promise<T> {
    const controller = new AbortController();
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    let timer: NodeJS.Timeout | undefined;
    const giveUp = () => {
      const error = new Error(`It took over ${ms} ms`);
      reject(error);
      this.#isInside.run(true, () => controller.abort(error));
    };
    const start = () => {
      timer = setTimeout(giveUp, ms);
      this.#isInside.run(true, async () => work(controller.signal)).then(resolve, reject);
    };
    this.#atWork.set(controller, file);
    if (this.#jobs.push({ ms, start, giveUp }) === 1) queueMicrotask(() => this.#startAll());
    return promise.finally(() => {
      clearTimeout(timer);
      this.#atWork.delete(controller);
      this.onAtWork([...this.#atWork.values()]);
    });
  }

  /** Each watch for a loop costs a thread, so the jobs of one moment share it. */
  #startAll(): void {
    const jobs = this.#jobs.splice(0);
    this.onAtWork([...this.#atWork.values()]);
    let current: Job | undefined;
    this.#context.work = () => {
      for (current = jobs.shift(); current; current = jobs.shift()) current.start();
    };
    while (jobs.length > 0) {
      try {
        this.#script.runInContext(this.#context, { timeout: Math.max(...jobs.map(({ ms }) => ms)) });
      } catch {
        this.#isInside.enterWith(false); // Being cut off skips the `finally` that would.
        current?.giveUp();
      }
    }
  }
}
