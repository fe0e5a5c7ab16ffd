import type { AgentSession } from "@earendil-works/pi-coding-agent";

/**
 * Finds the real start and end of a turn. pi's `agent_end` also comes before each retry, a command has no events
 * at all, and a command that prompts the agent returns before that run starts.
 */
export class TurnTracker {
  #session?: AgentSession;
  #prompts = 0;
  #busy = false;
  #aborted = false;
  #closed = false;

  constructor(private readonly events: { onStart(): void; onEnd(aborted: boolean): void }) {}

  attach(session: AgentSession): void {
    this.#session = session;
    const prompt = session.prompt.bind(session);
    session.prompt = (...args) => {
      this.#prompts++;
      return prompt(...args).finally(() => {
        this.#prompts--;
        this.#checkForEnd();
      });
    };
    session.subscribe((event) => {
      if (event.type === "agent_start") this.start();
      if (event.type === "agent_settled") this.#aborted = event.aborted;
      if (event.type === "agent_settled" || event.type === "compaction_end") this.#checkForEnd();
    });
  }

  start(): void {
    if (this.#busy) return;
    this.#busy = true;
    this.#aborted = false;
    this.events.onStart();
  }

  /** A turn that the host cuts off by closing the runner never ends: it was interrupted. */
  close(): void {
    this.#closed = true;
  }

  /** Waits a tick, since pi writes its events through a chain of promises and the end must come after them. */
  #checkForEnd(): void {
    setImmediate(() => {
      if (!this.#busy || this.#closed || this.#prompts > 0 || !this.#session?.isIdle) return;
      this.#busy = false;
      this.events.onEnd(this.#aborted);
    });
  }
}
