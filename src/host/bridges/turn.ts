import type { Usage } from "../../protocol/agent.ts";
import type { Notice } from "../../protocol/frames.ts";
import type { Chunk, SessionSnapshot } from "../../protocol/stream.ts";
import type { SessionRow } from "../../store/tables.ts";
import { withParts } from "../attachments/mentions.ts";
import type { Runner } from "../process/runner.ts";
import type { Session } from "../session.ts";
import { ChunkWriter } from "../stream/chunks.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

/** Follows the session's turns. Each gets one `start` and one `finish`, `abort` or `error`, whatever happens to it. */
export class TurnBridge implements Bridge {
  usage?: Usage;
  /** Where history and the stream ended when the running turn began. */
  startedFrom?: Pick<SessionRow, "transcript_id" | "leaf_id"> & { eventId: number };
  readonly #chunks = new ChunkWriter({
    write: (chunk) => {
      if (chunk.type === "finish-step" && chunk.usage) this.session.host.metrics.addUsage(chunk.usage);
      this.session.stream.chunk(chunk);
    },
    warn: (message) => this.session.bridges.log.host("warn", message),
    userContent: (content) => withParts(this.session, content),
  });
  #startedAt?: number;
  #isCompacting = false;

  readonly frames: FrameHandlers = {
    ...this.#chunks.frames,
    busy: async () => {
      const { transcript_id, leaf_id } = this.session.record;
      this.startedFrom = { transcript_id, leaf_id, eventId: this.session.stream.lastId };
      this.#startedAt = Date.now();
      this.#chunks.errorText = undefined;
      await this.session.update({ turn: "running", updated_at: this.#startedAt });
      this.session.stream.chunk({ type: "start" });
      this.#changed();
    },
    idle: async ({ aborted, returned, taken, errorText = this.#chunks.errorText }) => {
      await this.session.update({ turn: "none" });
      for (const bridge of this.session.allBridges) await bridge.turnEnded?.({ aborted, errorText, taken });
      this.#end(aborted ? { type: "abort" } : errorText ? { type: "error", errorText } : { type: "finish" });
      this.session.bridges.inbox.takeBack(returned);
    },
    shell: ({ type: _, ...data }: Notice<"shell"> & { type?: string }) =>
      this.session.stream.chunk({ type: "data-pi-shell", data }),
    usage: ({ model, thinkingLevel, stats }) => {
      this.usage = { model, thinkingLevel, stats };
      this.session.publishSnapshot();
    },
    compaction_start: ({ reason }) => {
      this.#isCompacting = true;
      this.session.stream.chunk({ type: "data-pi-compaction", data: { phase: "start", reason } });
      this.#changed();
    },
    compaction_end: ({ reason, result, aborted, errorMessage }) => {
      this.#isCompacting = false;
      const data = { phase: "end", reason, summary: result?.summary, aborted, errorMessage } as const;
      this.session.stream.chunk({ type: "data-pi-compaction", data });
      this.#changed();
    },
  };

  constructor(private readonly session: Session) {}

  get isBusy(): boolean {
    return this.#startedAt !== undefined || this.#isCompacting;
  }

  get snapshot(): Omit<SessionSnapshot, "lifecycle" | "title"> {
    const { record, stream } = this.session;
    return {
      busy: this.isBusy,
      turn: this.#startedAt ? { startedAt: this.#startedAt, truncated: stream.turn.truncated || undefined } : undefined,
      interrupted: record.turn === "interrupted" || undefined,
      ...this.usage,
    };
  }

  /** A message that only now turns out to be in the transcript began a turn that no host heard of. */
  async restore(): Promise<void> {
    const { record, bridges } = this.session;
    if (record.turn === "running" || bridges.transcript.hasFoundMessage)
      await this.session.update({ turn: "interrupted" });
  }

  async release({ failure }: Runner): Promise<void> {
    this.#isCompacting = false;
    if (this.#startedAt === undefined && this.session.record.turn !== "running") return;
    try {
      await this.session.update({ turn: "interrupted" });
    } finally {
      if (this.#startedAt)
        this.#end({ type: "error", errorText: `The turn was interrupted. ${failure?.message ?? ""}`.trim() });
    }
  }

  #end(last: Chunk): void {
    this.#startedAt = undefined;
    this.startedFrom = undefined;
    this.#chunks.endParts();
    this.session.stream.chunk(last);
    this.#changed();
  }

  #changed(): void {
    this.session.lifecycle.lastUsed = performance.now();
    this.session.publishSnapshot();
    this.session.lifecycle.changed();
  }
}
