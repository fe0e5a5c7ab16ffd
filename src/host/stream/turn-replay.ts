import { LIMITS } from "../../protocol/limits.ts";
import type { Chunk } from "../../protocol/stream.ts";

/** The running turn in as few chunks as say the same, for a client that arrives in the middle of it. */
export class TurnReplay {
  /** Whether the start of the turn was dropped to bound memory. */
  truncated = false;
  /** Keyed, so that a part's deltas merge and a tool's output replaces its last. */
  readonly #chunks = new Map<string | number, { chunk: Chunk; chars: number }>();
  #chars = 0;
  #count = 0;
  /** A call's id is unique only within its step. */
  #step = 0;

  get chunks(): Chunk[] {
    return [...this.#chunks.values()].map(({ chunk }) => chunk);
  }

  add(chunk: Chunk): void {
    if (chunk.type === "finish" || chunk.type === "abort" || chunk.type === "error") {
      this.#chunks.clear();
      this.#chars = 0;
      this.truncated = false;
    } else if (chunk.type === "start" || this.#chunks.size > 0) {
      this.#keep(chunk);
      if (this.#chars > LIMITS.turnReplayChars) this.#truncate();
    }
  }

  #keep(chunk: Chunk): void {
    if (chunk.type === "start-step") this.#step++;
    const key =
      "delta" in chunk ? chunk.id : "output" in chunk ? `tool ${this.#step} ${chunk.toolCallId}` : this.#count++;
    const earlier = this.#chunks.get(key);
    const merged =
      "delta" in chunk && earlier && "delta" in earlier.chunk
        ? { ...chunk, delta: earlier.chunk.delta + chunk.delta }
        : chunk;
    const chars = "delta" in merged ? merged.delta.length : JSON.stringify(merged).length;
    this.#chars += chars - (earlier?.chars ?? 0);
    this.#chunks.set(key, { chunk: merged, chars });
  }

  /** Keeps only the start of the turn, its first message, and the start of each part and call still open. */
  #truncate(): void {
    const open = new Map<string, Chunk>();
    for (const chunk of this.chunks) {
      const id = "id" in chunk ? chunk.id : "toolCallId" in chunk ? `tool ${chunk.toolCallId}` : chunk.type;
      if (chunk.type === "tool-input-available") open.set(id, { ...chunk, input: undefined });
      else if (chunk.type.endsWith("start")) open.set(id, chunk);
      else if (chunk.type === "data-pi-message") open.set(id, open.get(id) ?? chunk);
      else if (!("delta" in chunk || "preliminary" in chunk)) open.delete(id);
    }
    this.#chunks.clear();
    this.#chars = 0;
    this.truncated = true;
    for (const chunk of open.values()) if (JSON.stringify(chunk).length < LIMITS.turnReplayChars / 2) this.#keep(chunk);
  }
}
