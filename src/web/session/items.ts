import type { Trigger } from "../../protocol/agent.ts";
import type { HistoryMessage, Part } from "../../protocol/history.ts";
import type { Chunk } from "../../protocol/stream.ts";

export interface ToolOutput {
  content?: Part[];
  details?: unknown;
}

/** One row of the conversation. History and the stream give the same rows, so a turn does not jump when it settles. */
export type Item =
  | { kind: "user"; parts: Part[]; entryId?: string; sender?: string }
  | { kind: "event"; trigger: Trigger }
  | { kind: "text" | "reasoning"; text: string; id?: string; isOpen?: boolean }
  | {
      kind: "tool";
      id: string;
      name: string;
      input: unknown;
      output?: ToolOutput;
      isError?: boolean;
      durationMs?: number;
      ui: unknown[];
      isOpen?: boolean;
      isDone?: boolean;
    }
  | {
      kind: "shell";
      id?: string;
      command: string;
      output: string;
      exitCode?: number | null;
      cancelled?: boolean;
      isPrivate?: boolean;
      isOpen?: boolean;
    }
  | { kind: "custom"; title: string; parts: Part[] }
  | { kind: "summary" | "error"; text: string }
  | { kind: "stopped" };

export type ItemOf<K extends Item["kind"]> = Item & { kind: K };

export function itemsOfHistory(messages: readonly HistoryMessage[]): Item[] {
  // Some providers number their calls afresh in each reply, so a result belongs to the nearest reply before it.
  const results = new Map<HistoryMessage, HistoryMessage[]>();
  let latest: HistoryMessage[] = [];
  for (const message of messages) {
    if (message.role === "toolResult") latest.push(message);
    if (message.role !== "assistant") continue;
    latest = [];
    results.set(message, latest);
  }
  return messages.flatMap((message) =>
    message.role === "assistant" ? itemsOfReply(message, results.get(message)) : itemsOfOther(message),
  );
}

function itemsOfReply({ content, stopReason, errorMessage }: HistoryMessage, results: HistoryMessage[] = []): Item[] {
  const items = partsOf(content).flatMap(({ type, text, thinking, id = "", name = "", arguments: input }): Item[] => {
    if (type !== "toolCall")
      return text ? [{ kind: "text", text }] : thinking ? [{ kind: "reasoning", text: thinking }] : [];
    const result = results.find(({ toolCallId }) => toolCallId === id);
    const output = result && { content: partsOf(result.content), details: result.details };
    return [
      {
        kind: "tool",
        id,
        name,
        input,
        output,
        isError: result?.isError,
        durationMs: result?.durationMs,
        ui: result?.ui ?? [],
        isDone: !!result,
      },
    ];
  });
  if (stopReason === "error") items.push({ kind: "error", text: errorMessage ?? "The model failed." });
  if (stopReason === "aborted") items.push({ kind: "stopped" });
  return items;
}

function itemsOfOther(message: HistoryMessage): Item[] {
  const { role, content, entryId, display, customType = "Message", summary, command = "", output = "" } = message;
  if (role === "user" && message.trigger) return [{ kind: "event", trigger: message.trigger }];
  if (role === "user") return [{ kind: "user", parts: partsOf(content), entryId, sender: message.sender }];
  if (role === "custom" && display)
    return [{ kind: "custom", title: String(Object(display).title ?? customType), parts: partsOf(content) }];
  if (role === "bashExecution") {
    return [
      {
        kind: "shell",
        command,
        output,
        exitCode: message.exitCode,
        cancelled: message.cancelled,
        isPrivate: message.excludeFromContext,
      },
    ];
  }
  return summary === undefined ? [] : [{ kind: "summary", text: summary }];
}

function partsOf(content: HistoryMessage["content"]): Part[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : Array.isArray(content) ? content : [];
}

/** The rows of a running turn after one more chunk. Only the row that changed is a new object. */
export function withChunk(items: Item[], chunk: Chunk): Item[] {
  const change = <K extends Item["kind"]>(id: string, changes: (item: ItemOf<K>) => Partial<ItemOf<K>>) => {
    const at = items.findLastIndex((item) => "id" in item && item.id === id);
    return at < 0 ? items : items.with(at, { ...items[at], ...changes(items[at] as ItemOf<K>) } as Item);
  };
  switch (chunk.type) {
    case "text-start":
    case "reasoning-start":
      return [
        ...items,
        { kind: chunk.type === "text-start" ? "text" : "reasoning", id: chunk.id, text: "", isOpen: true },
      ];
    case "text-delta":
    case "reasoning-delta":
      return change<"text">(chunk.id, ({ text }) => ({ text: text + chunk.delta }));
    case "text-end":
    case "reasoning-end":
      return change(chunk.id, () => ({ isOpen: false }));
    case "tool-input-available":
      return [
        ...items,
        { kind: "tool", id: chunk.toolCallId, name: chunk.toolName, input: chunk.input, ui: [], isOpen: true },
      ];
    case "tool-output-available": {
      const isOpen = !!chunk.preliminary;
      return change<"tool">(chunk.toolCallId, () => ({
        output: Object(chunk.output),
        durationMs: chunk.durationMs,
        isOpen,
        isDone: !isOpen,
      }));
    }
    case "tool-output-error": {
      const output = { content: [{ type: "text", text: chunk.errorText }] };
      return change<"tool">(chunk.toolCallId, () => ({
        output,
        isError: true,
        durationMs: chunk.durationMs,
        isOpen: false,
        isDone: true,
      }));
    }
    case "data-pi-ui":
      return change<"tool">(chunk.toolCallId, ({ ui }) => ({ ui: [...ui, chunk.data].slice(-50) }));
    case "data-pi-message":
      return [...items, ...itemsOfOther(chunk.data)];
    case "data-pi-shell": {
      const { id, phase, command = "", output = "", exitCode, cancelled, excludeFromContext } = chunk.data;
      if (phase === "start")
        return [...items, { kind: "shell", id, command, output, isPrivate: excludeFromContext, isOpen: true }];
      return change<"shell">(id, (item) => ({
        output: item.output + output,
        exitCode,
        cancelled,
        isOpen: phase !== "end",
      }));
    }
    case "finish":
    case "abort":
    case "error":
      return items.map((item) => ("isOpen" in item && item.isOpen ? { ...item, isOpen: false } : item));
    default:
      return items;
  }
}
