import { randomUUID } from "node:crypto";
import type { InboxItem, Tokens } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import type { Answered } from "../protocol/http.ts";
import type { Chunk } from "../protocol/stream.ts";
import type { Session } from "./session.ts";

type End = Extract<Chunk, { type: "error" }> | { type: "finish" | "abort" };

/** The part of a session's stream that answers one message, whatever else the session is sent meanwhile. */
export class Reply {
  /** Of the model's last step. */
  text = "";
  readonly toolCalls: Answered["toolCalls"] = [];
  readonly usage: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };

  readonly #end = Promise.withResolvers<End>();
  /** What has come before the reply's start is known. A command has no message of its own to mark that. */
  #earlier: Chunk[] | undefined = [];
  #isCommand = false;
  /** The model's step under way. Its `start-step` is held back until it is known to be this reply's. */
  #step = { text: "", hasCalls: false, isShown: false };
  /** Whether the last step called no tool, and so could be the last of all. */
  #isAnswered = false;
  #stepError?: string;
  #onChunk?: (chunk: Chunk) => void;
  readonly #unread: Chunk[] = [];
  readonly #listener = (chunk: Chunk | null) => (chunk ? this.#hear(chunk) : this.#fail("The session has ended."));

  private constructor(
    private readonly session: Session,
    readonly messageId: string,
  ) {
    session.stream.listeners.add(this.#listener);
  }

  /** Settles once the message is stored, and rejects if it is refused. */
  static async to(
    session: Session,
    { id = randomUUID(), ...message }: Omit<InboxItem, "id"> & { id?: string },
  ): Promise<Reply> {
    const reply = new Reply(session, id);
    try {
      await session.bridges.inbox.add({ id, ...message }, (how) =>
        how === "handled" ? reply.#followCommand() : reply.#fail(how.message),
      );
      return reply;
    } catch (error) {
      reply.leave();
      throw error;
    }
  }

  /** The reply that is under way, from its start. */
  static resume(session: Session): Reply | undefined {
    const chunks = session.stream.turnSoFar();
    if (chunks.length === 0) return undefined;
    const reply = new Reply(session, "");
    const from = chunks.findLastIndex((chunk) => chunk.type === "data-pi-message" && chunk.data.role === "user");
    reply.#begin(chunks.slice(from + 1));
    return reply;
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
    this.session.stream.listeners.delete(this.#listener);
    this.#end.resolve(end);
  }

  #fail(errorText: string): void {
    this.leave({ type: "error", errorText });
  }

  #followCommand(): void {
    this.#isCommand = true;
    this.#begin(this.#earlier ?? []);
  }

  #begin(chunks: readonly Chunk[]): void {
    this.#earlier = undefined;
    for (const chunk of chunks) if (this.session.stream.listeners.has(this.#listener)) this.#hear(chunk);
  }

  #hear(chunk: Chunk): void {
    const message = chunk.type === "data-pi-message" && chunk.data.role === "user" ? chunk.data : undefined;
    if (this.#earlier) {
      if (message?.messageId === this.messageId) this.#begin([]);
      else if (chunk.type === "start") this.#earlier = [];
      else if (isEnd(chunk) || this.#earlier.length < 1000) this.#earlier.push(chunk);
    } else if (isEnd(chunk)) this.leave(chunk);
    // Another's message after a final step starts another's reply. Amid tool calls it only steers this one.
    else if (message && this.#isAnswered && !this.#isCommand)
      this.leave(this.#stepError ? { type: "error", errorText: this.#stepError } : { type: "finish" });
    else if (!message && chunk.type !== "start" && chunk.type !== "start-step" && chunk.type !== "data-pi-queue")
      this.#take(chunk);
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
      this.#isAnswered = !step.hasCalls;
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

function isEnd(chunk: Chunk): chunk is End {
  return chunk.type === "finish" || chunk.type === "abort" || chunk.type === "error";
}
