import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../protocol/errors.ts";
import type { Channel } from "./channel.ts";

const ABANDON_AFTER_MS = 500;

/**
 * Finds the real start and end of a turn. pi's `agent_end` also comes before each retry, a command has no events
 * at all, and a command that prompts the agent returns before that run starts.
 */
export class TurnTracker {
  /** Takes back the inbox items that the turn left in pi's queues. */
  takeStranded: () => string[] = () => [];
  /** The inbox items that the turn has taken. */
  readonly taken: string[] = [];
  #session?: AgentSession;
  readonly #tasks = new Set<object>();
  #busy = false;
  #outcome: { aborted: boolean; errorText?: string } = { aborted: false };
  #closed = false;

  constructor(private readonly channel: Channel) {}

  attach(session: AgentSession): void {
    this.#session = session;
    const prompt = session.prompt.bind(session);
    session.prompt = (...args) => this.#track(() => prompt(...args));
    session.subscribe((event) => {
      if (event.type === "agent_start") this.start();
      if (event.type === "agent_settled") this.#outcome.aborted ||= event.aborted;
      if (event.type === "agent_settled" || event.type === "compaction_end") this.#checkForEnd();
    });
  }

  get isBusy(): boolean {
    return this.#busy;
  }

  start(): void {
    if (this.#busy) return;
    this.#busy = true;
    this.#outcome = { aborted: false };
    this.channel.notify("busy", {});
  }

  /** Runs a command, named by its item or shortcut, as a turn, or as part of the running one. The host hears of it first, and so never asks twice. */
  run(itemId: string, work: () => Promise<unknown>): void {
    const isGuest = this.#busy;
    this.start();
    this.channel.notify("command_start", { itemId, isGuest });
    void this.#track(async () => {
      await new Promise((resolve) => setImmediate(resolve));
      this.channel.flush();
      const errorText = await work().then(() => undefined, messageOf);
      if (errorText !== undefined) this.#outcome.errorText = errorText;
      this.channel.notify("command_end", { itemId, errorText });
    });
  }

  /** A command cannot be stopped, so after a moment the turn ends without it. */
  abort(): void {
    this.#outcome.aborted = true;
    const tasks = [...this.#tasks];
    setTimeout(() => this.stopWaiting(tasks), ABANDON_AFTER_MS).unref();
  }

  /** Lets the turn end when pi is idle, though commands may still be running. */
  stopWaiting(tasks: Iterable<object> = this.#tasks): void {
    for (const task of tasks) this.#tasks.delete(task);
    this.#checkForEnd();
  }

  /** A turn that the host cuts off by closing the runner never ends: it was interrupted. */
  close(): void {
    this.#closed = true;
  }

  #track(task: () => Promise<void>): Promise<void> {
    const token = {};
    this.#tasks.add(token);
    return task().finally(() => {
      this.#tasks.delete(token);
      this.#checkForEnd();
    });
  }

  /** Waits a tick, since pi writes its events through a chain of promises and the end must come after them. */
  #checkForEnd(): void {
    setImmediate(() => {
      if (!this.#busy || this.#closed || this.#tasks.size > 0 || !this.#session?.isIdle) return;
      this.#busy = false;
      this.channel.notify("idle", { ...this.#outcome, returned: this.takeStranded(), taken: this.taken.splice(0) });
    });
  }
}
