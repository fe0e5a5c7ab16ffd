import { randomUUID } from "node:crypto";
import type { InboxItem, Tokens, UiRequest } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import type { Answered } from "../protocol/http.ts";
import type { Chunk } from "../protocol/stream.ts";
import type { MessageNews } from "./bridges/inbox.ts";
import type { Session } from "./session.ts";

type End = Extract<Chunk, { type: "error" }> | { type: "finish" | "abort" };

/** The part of a session's stream that answers one message, whatever else the session is sent meanwhile. */
export class Reply {
  /** Of the model's last step. */
  text = "";
  readonly toolCalls: Answered["toolCalls"] = [];
  readonly usage: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };

  readonly #end = Promise.withResolvers<End>();
  /**
   * `starting`: the session, with no turn running, has the message in its hooks. `guest`: it is a command amid
   * another's turn, of which nothing is its own but its shell's output.
   */
  #stage: "waiting" | "starting" | "running" | "guest" | "over" = "waiting";
  /** What has come while it was starting. An extension that handles the message may have begun the reply. */
  #earlier: Chunk[] = [];
  /** How the message's command has ended, if it is one. */
  #command?: End | "running";
  /** The commands of others that run meanwhile, and the last failure of one, with which the turn then ends. */
  readonly #guests = new Set<string>();
  #guestError?: string;
  #isCancelled = false;
  /** The model's step under way. Its `start-step` is held back until it is known to be this reply's. */
  #step = { text: "", hasCalls: false, isShown: false };
  /** Whether the last step could be the last of all. Absent until one has ended. */
  #isAnswered?: boolean;
  #stepError?: string;
  #onChunk?: (chunk: Chunk) => void;
  readonly #unread: Chunk[] = [];
  #onDialog?: (request: UiRequest) => void;
  readonly #unreadDialogs: UiRequest[] = [];
  readonly #listener = (chunk: Chunk | null) => (chunk ? this.#hear(chunk) : this.#fail("The session has ended."));
  readonly #newsListener = (news: MessageNews) => this.#learn(news);
  /** A dialog does not say who opened it. It is taken for that of whoever came last into the turn. */
  readonly #dialogListener = (request: UiRequest) => {
    if (this.#stage === "waiting" || this.#guests.size > 0) return;
    if (this.#onDialog) this.#onDialog(request);
    else this.#unreadDialogs.push(request);
  };

  private constructor(
    private readonly session: Session,
    readonly messageId: string,
  ) {
    session.stream.listeners.add(this.#listener);
    session.bridges.inbox.listeners.add(this.#newsListener);
    session.bridges.dialogs.listeners.add(this.#dialogListener);
  }

  /** Settles once the message is stored, and rejects if it is refused. */
  static async to(
    session: Session,
    { id = randomUUID(), ...message }: Omit<InboxItem, "id"> & { id?: string },
  ): Promise<Reply> {
    const reply = new Reply(session, id);
    try {
      await session.bridges.inbox.add({ id, ...message });
      return reply;
    } catch (error) {
      reply.leave();
      throw error;
    }
  }

  /** From its start, the reply to that message if it is under way or still to come; with none named, to the latest. */
  static resume(session: Session, messageId?: string): Reply | undefined {
    const chunks = session.stream.turnSoFar();
    const from = chunks.findLastIndex((chunk) => {
      const message = userMessageIn(chunk);
      return message && (!messageId || message.messageId === messageId);
    });
    const hasBegun = messageId ? from >= 0 : chunks.length > 0;
    if (!hasBegun && !(messageId && session.bridges.inbox.has(messageId))) return undefined;
    const reply = new Reply(session, messageId ?? "");
    if (hasBegun) reply.#begin(chunks.slice(from + 1));
    return reply.#stage === "over" ? undefined : reply;
  }

  /** Passes on each dialog that this reply opens. */
  followDialogs(onDialog: (request: UiRequest) => void): void {
    this.#onDialog = onDialog;
    for (const request of this.#unreadDialogs.splice(0)) onDialog(request);
  }

  /** Passes on each chunk, from the first, and settles with the one that would come last. */
  follow(onChunk: (chunk: Chunk) => void = () => {}): Promise<End> {
    this.#onChunk = onChunk;
    for (const chunk of this.#unread.splice(0)) onChunk(chunk);
    return this.#end.promise;
  }

  /** Rejects unless it ends well. */
  async whole(onChunk?: (chunk: Chunk) => void): Promise<Answered> {
    const end = await this.follow(onChunk);
    if (end.type !== "finish")
      throw new PiWebError("TURN_FAILED", end.type === "error" ? end.errorText : "The turn was aborted.");
    const { messageId, text, toolCalls, usage } = this;
    return { messageId, text, toolCalls, usage };
  }

  /** Stops listening. The turn goes on. */
  leave(end: End = { type: "abort" }): void {
    const { stream, bridges } = this.session;
    this.#stage = "over";
    stream.listeners.delete(this.#listener);
    bridges.inbox.listeners.delete(this.#newsListener);
    bridges.dialogs.listeners.delete(this.#dialogListener);
    this.#end.resolve(end);
  }

  /** Withdraws the message if it still waits, and aborts the turn only if that is its own. */
  cancel(): void {
    const stage = this.#stage;
    this.#isCancelled = true;
    if (stage === "waiting") return void this.session.bridges.inbox.withdraw(this.messageId).catch(() => this.leave());
    if (stage === "starting" || stage === "running") this.session.call("abort", {}).catch(() => {});
    this.leave();
  }

  #fail(errorText: string): void {
    this.leave(endWith(errorText));
  }

  #learn(news: MessageNews): void {
    if (news.itemId !== this.messageId) {
      if (news.type === "command_start" && this.#stage !== "waiting") this.#guests.add(news.itemId);
      if (news.type === "command_end") this.#guests.delete(news.itemId);
      if (news.type === "command_end") this.#guestError = news.errorText ?? this.#guestError;
    } else if (news.type === "lost") this.#fail(news.error.message);
    else if (news.type === "handed_over") {
      const { turn, dialogs } = this.session.bridges;
      this.#stage = turn.isBusy ? "waiting" : "starting";
      // One from the session's start holds the message up.
      for (const { request } of dialogs.open) this.#dialogListener(request);
    } else if (news.type === "command_start") {
      this.#command = "running";
      if (news.isGuest) this.#stage = "guest";
      else this.#begin(this.#earlier);
    } else {
      this.#command = endWith(news.errorText);
      if (this.#stage === "guest") this.leave(this.#command);
    }
  }

  #begin(chunks: readonly Chunk[]): void {
    this.#stage = "running";
    this.#earlier = [];
    if (this.#isCancelled) this.cancel();
    for (const chunk of chunks) this.#hear(chunk);
  }

  #hear(chunk: Chunk): void {
    const stage = this.#stage;
    const message = userMessageIn(chunk);
    if (stage === "over") return;
    if (stage === "waiting" || stage === "starting") {
      if (message?.messageId === this.messageId) this.#begin([]);
      else if (chunk.type === "start") this.#earlier = [];
      else if (stage === "starting" && this.#earlier.length < 1000) this.#earlier.push(chunk);
    } else if (isEnd(chunk))
      this.leave(chunk.type === "error" && chunk.errorText === this.#guestError ? endWith(this.#stepError) : chunk);
    else if (chunk.type === "data-pi-shell") {
      if (chunk.data.id === this.messageId || !this.messageId) this.#take(chunk);
    } else if (stage === "guest") return;
    else if (message) this.#meet(message.messageId);
    else if (chunk.type !== "start" && chunk.type !== "start-step" && chunk.type !== "data-pi-queue") this.#take(chunk);
  }

  /** Another's message after a final step starts another's reply. Amid tool calls it only steers this one. */
  #meet(messageId: string | undefined): void {
    const command = this.#command;
    // A command may prompt the agent itself, with messages that have no id, or may take no step at all.
    if (command ? !messageId || this.#isAnswered === false : !this.#isAnswered) return;
    if (command === "running") this.#stage = "guest";
    else this.leave(command?.type === "error" ? command : endWith(this.#stepError));
  }

  #take(chunk: Chunk): void {
    const step = this.#step;
    if (!step.isShown && !chunk.type.startsWith("data-")) {
      step.isShown = true;
      this.#pass({ type: "start-step" });
    }
    const call = "toolCallId" in chunk ? this.toolCalls.findLast(({ id }) => id === chunk.toolCallId) : undefined;
    if (chunk.type === "text-delta") step.text += chunk.delta;
    else if (chunk.type === "data-pi-shell") this.text += chunk.data.output ?? "";
    else if (chunk.type === "data-pi-auto-retry" && chunk.data.phase === "start") this.#isAnswered = false;
    else if (chunk.type === "tool-input-available") {
      step.hasCalls = true;
      this.toolCalls.push({ id: chunk.toolCallId, name: chunk.toolName, input: chunk.input });
    } else if (call && chunk.type === "tool-output-available" && !chunk.preliminary) call.output = chunk.output;
    else if (call && chunk.type === "tool-output-error") call.error = chunk.errorText;
    else if (chunk.type === "finish-step") {
      for (const [key, amount] of Object.entries(chunk.usage ?? {})) this.usage[key as keyof Tokens] += amount;
      this.text = step.text;
      this.#isAnswered = !step.hasCalls || !!chunk.terminated;
      this.#stepError = chunk.errorText;
      this.#step = { text: "", hasCalls: false, isShown: false };
    }
    this.#pass(chunk);
  }

  #pass(chunk: Chunk): void {
    if (this.#onChunk) this.#onChunk(chunk);
    else this.#unread.push(chunk);
  }
}

function userMessageIn(chunk: Chunk) {
  return chunk.type === "data-pi-message" && chunk.data.role === "user" ? chunk.data : undefined;
}

function endWith(errorText: string | undefined): End {
  return errorText ? { type: "error", errorText } : { type: "finish" };
}

function isEnd(chunk: Chunk): chunk is End {
  return chunk.type === "finish" || chunk.type === "abort" || chunk.type === "error";
}
