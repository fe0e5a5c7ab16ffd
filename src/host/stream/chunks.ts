import { randomBytes } from "node:crypto";
import { UI_DETAILS_KEY } from "../../protocol/constants.ts";
import type { HistoryMessage } from "../../protocol/history.ts";
import type { Chunk } from "../../protocol/stream.ts";
import { parseUiSpec } from "../../protocol/ui-spec.ts";
import type { FrameHandlers } from "../bridges/bridge.ts";

interface Output {
  write(chunk: Chunk): void;
  warn(message: string): void;
  /** A user message's content as clients get it. */
  userContent(content: HistoryMessage["content"]): HistoryMessage["content"];
}

/** Turns the events of pi's turns into chunks. The turn's own start and end are not among them. */
export class ChunkWriter {
  /** Set while the last reply is a failure, which a retry may yet replace. */
  errorText?: string;
  /** By `contentIndex`. */
  readonly #openParts = new Map<number, { kind: "text" | "reasoning"; id: string }>();
  /** Whether each tool of this step has asked that it be the last. */
  #terminates: boolean[] = [];

  readonly frames: FrameHandlers = {
    turn_start: () => {
      this.#terminates = [];
      this.output.write({ type: "start-step" });
    },
    turn_end: ({ message }) => {
      const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0, cost } = Object(Object(message).usage);
      this.output.write({
        type: "finish-step",
        usage: { input, output, cacheRead, cacheWrite, cost: cost?.total ?? 0 },
        errorText: this.errorText,
        terminated: (this.#terminates.length > 0 && this.#terminates.every(Boolean)) || undefined,
      });
    },
    message_update: ({ assistantMessageEvent: event }) => {
      if (event.type === "text_delta" || event.type === "thinking_delta") {
        const { kind, id } = this.#part(event);
        this.output.write({ type: `${kind}-delta`, id, delta: event.delta });
      } else if (event.type === "text_start" || event.type === "thinking_start") this.#part(event);
      else if (event.type === "text_end" || event.type === "thinking_end") this.#endPart(event.contentIndex);
    },
    message_end: ({ message }) => {
      const data = message as unknown as HistoryMessage;
      if (data.role === "custom") this.output.write({ type: "data-pi-message", data });
      if (data.role === "user")
        this.output.write({
          type: "data-pi-message",
          data: { ...data, content: this.output.userContent(data.content) },
        });
      if (message.role !== "assistant") return;
      this.endParts();
      this.errorText = message.stopReason === "error" ? (message.errorMessage ?? "The model failed.") : undefined;
    },
    tool_execution_start: ({ toolCallId, toolName, args }) =>
      this.output.write({ type: "tool-input-available", toolCallId, toolName, input: args }),
    tool_execution_update: ({ toolCallId, toolName, partialResult: output }) => {
      const emitted = output?.details?.[UI_DETAILS_KEY];
      if (emitted === undefined)
        return this.output.write({ type: "tool-output-available", toolCallId, output, preliminary: true });
      const { spec, problem } = parseUiSpec(emitted);
      if (spec) this.output.write({ type: "data-pi-ui", toolCallId, data: spec });
      else this.output.warn(`The UI that ${toolName} emitted is not shown: ${problem}`);
    },
    tool_execution_end: ({ toolCallId, result, isError, durationMs }) => {
      this.#terminates.push(result?.terminate === true);
      this.output.write(
        isError
          ? { type: "tool-output-error", toolCallId, errorText: textOf(result), durationMs }
          : { type: "tool-output-available", toolCallId, output: result, isError: false, durationMs },
      );
    },
    auto_retry_start: ({ attempt, maxAttempts, delayMs, errorMessage }) =>
      this.output.write({
        type: "data-pi-auto-retry",
        data: { phase: "start", attempt, maxAttempts, delayMs, errorMessage },
      }),
    auto_retry_end: ({ attempt, success, finalError }) =>
      this.output.write({
        type: "data-pi-auto-retry",
        data: { phase: "end", attempt, success, errorMessage: finalError },
      }),
  };

  constructor(private readonly output: Output) {}

  /** pi ends no part of a reply that was aborted or cut off. */
  endParts(): void {
    for (const index of this.#openParts.keys()) this.#endPart(index);
  }

  #part({ type, contentIndex }: { type: string; contentIndex: number }) {
    let part = this.#openParts.get(contentIndex);
    if (!part) {
      part = { kind: type.startsWith("text") ? "text" : "reasoning", id: randomBytes(6).toString("base64url") };
      this.#openParts.set(contentIndex, part);
      this.output.write({ type: `${part.kind}-start`, id: part.id });
    }
    return part;
  }

  #endPart(index: number): void {
    const part = this.#openParts.get(index);
    this.#openParts.delete(index);
    if (part) this.output.write({ type: `${part.kind}-end`, id: part.id });
  }
}

function textOf(result: { content?: { text?: string }[] } | undefined): string {
  const parts = Array.isArray(result?.content) ? result.content : [];
  return parts.flatMap((part) => part?.text ?? []).join("\n") || "The tool failed.";
}
