import { AsyncLocalStorage } from "node:async_hooks";
import { createContext, Script } from "node:vm";

/** Runs providers' code so that it cannot end or hold up the session's process. */
export class Guard {
  readonly #isInside = new AsyncLocalStorage<boolean>();
  readonly #context = createContext({ work: undefined });
  readonly #script = new Script("work()");

  constructor() {
    const { exit } = process;
    process.exit = (code) => {
      if (this.#isInside.getStore())
        throw new Error(`process.exit(${code ?? ""}) was called, which would end the session`);
      return exit(code);
    };
  }

  /** Rejects after `ms`, and then aborts the signal. A loop that never yields is cut off too, until the first `await`. */
  async run<T>(work: (signal: AbortSignal) => T | Promise<T>, ms: number): Promise<T> {
    const controller = new AbortController();
    const { promise: late, reject } = Promise.withResolvers<never>();
    const giveUp = () => {
      const error = new Error(`It took over ${ms} ms`);
      reject(error);
      this.#isInside.run(true, () => controller.abort(error));
    };
    const timer = setTimeout(giveUp, ms);
    try {
      this.#context.work = () => work(controller.signal);
      return await Promise.race([
        late,
        this.#isInside.run(true, () => this.#script.runInContext(this.#context, { timeout: ms })),
      ]);
    } catch (error) {
      if (Object(error).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      giveUp();
      return late;
    } finally {
      clearTimeout(timer);
    }
  }
}
